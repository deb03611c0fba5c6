//! What "holds" means, worked out without fanout: a new clone, a new home, `setup`, and one sequence alone.

use std::process::Stdio;

use super::{TARGET, World};

impl World {
    /// Whether `setup` and then `commands` pass at `revision`.
    pub fn holds(&self, revision: &str, setup: &[String], commands: &[String]) -> bool {
        let place = tempfile::tempdir_in(&self.root).unwrap();
        let [clone, home, temp] = ["clone", "home", "temp"].map(|name| place.path().join(name));
        self.sh(&format!(
            "mkdir {home:?} {temp:?}; git clone -q --no-checkout . {clone:?}
             git -C {clone:?} checkout -q $(git rev-parse {revision})"
        ));
        setup.iter().chain(commands).all(|command| {
            let mut bash = self.command("bash");
            bash.args(["-eo", "pipefail", "-c", command])
                .current_dir(&clone)
                .env("HOME", &home)
                .env("XDG_CACHE_HOME", home.join(".cache"))
                .env("TMPDIR", &temp)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            bash.status().unwrap().success()
        })
    }

    /// Runs the plan, and asserts its units' states and that all which has landed holds in a fresh clone.
    #[track_caller]
    pub fn ends(&self, states: &str) {
        let output = self.fanout("run");
        assert_eq!(self.states(), states, "{}", output.all());
        let plan: toml::Table = self.read("plan.toml").parse().unwrap();
        let list = |table: &toml::Table, key: &str| -> Vec<String> {
            let value = table.get(key).cloned();
            value.map_or(Vec::new(), |value| value.try_into().unwrap())
        };
        let mut sequences = vec![list(&plan, "checks")];
        for contract in plan["contract"].as_array().unwrap() {
            let contract = contract.as_table().unwrap();
            if states.contains(&format!("{}:merged", contract["id"].as_str().unwrap())) {
                sequences.push(list(contract, "acceptance"));
            }
        }
        for commands in sequences.iter().filter(|commands| !commands.is_empty()) {
            let holds = self.holds(TARGET, &list(&plan, "setup"), commands);
            assert!(holds, "{commands:?} fails in a fresh clone of the target");
        }
    }
}
