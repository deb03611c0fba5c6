//! What `fanout pr` prints, and people who merge its branches.

use serde_json::Value;

use super::{TARGET, Unit, World, unit};

/// A unit that writes its id to `DIR/ID.txt`.
pub fn unit_in(dir: &str, id: &str) -> Unit {
    let path = format!("{dir}/{id}.txt");
    unit(id)
        .outputs(&[&path])
        .work(&format!("mkdir -p {dir}; echo {id} > {path}"))
        .accept(&[&format!("grep -q {id} {path}")])
}

/// Each slice as `NAME[UNITS]`, then `<PARENT` if it is stacked, then `:STATE`.
pub fn outline(slices: &[Value]) -> String {
    let one = |slice: &Value| {
        let text = |key: &str| slice[key].as_str().unwrap();
        let mut units: Vec<String> = serde_json::from_value(slice["units"].clone()).unwrap();
        units.sort();
        let parent = text("base").strip_prefix("fanout-pr/plan/");
        let parent = parent.map_or(String::new(), |name| format!("<{name}"));
        format!(
            "{}[{}]{parent}:{}",
            text("name"),
            units.join(" "),
            text("state")
        )
    };
    slices.iter().map(one).collect::<Vec<_>>().join(" ")
}

impl World {
    /// Writes a plan whose units land in their order, and runs it.
    pub fn land(&self, settings: &str, units: &[Unit]) {
        self.plan(
            &format!("jobs = 1\n{settings}\n[merge]\norder = 'plan'"),
            units,
        );
        self.fanout("run").exits(0);
    }

    /// The slices that `fanout pr ARGS --json` prints.
    #[track_caller]
    pub fn slices(&self, args: &str) -> Vec<Value> {
        let json = self.fanout(&format!("pr --json {args}")).exits(0).json();
        json["pull_requests"].as_array().unwrap().clone()
    }

    /// Their [`outline`].
    #[track_caller]
    pub fn pr(&self, args: &str) -> String {
        outline(&self.slices(args))
    }

    /// Where a slice's local branch is.
    #[track_caller]
    pub fn tip_of(&self, slice: &str) -> String {
        self.sh(&format!("git rev-parse fanout-pr/plan/{slice}"))
    }

    #[track_caller]
    pub fn assert_has_the_targets_tree(&self, revision: &str) {
        assert_eq!(self.sh(&format!("git diff --stat {revision} {TARGET}")), "");
    }
}
