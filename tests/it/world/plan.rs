//! Plans whose worker and reviewer are shell scripts that the test gives for each unit.

use serde_json::json;

use super::World;

#[derive(Clone)]
pub struct Unit {
    id: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    forbidden: Vec<String>,
    acceptance: Vec<String>,
    keys: String,
    work: String,
    review: String,
}

/// Until told otherwise, a unit that writes its id to `ID.txt`, is checked for that, and is approved.
pub fn unit(id: &str) -> Unit {
    Unit {
        id: id.to_owned(),
        inputs: vec!["README.md".to_owned()],
        outputs: vec![format!("{id}.txt")],
        forbidden: vec!["tests/**".to_owned()],
        acceptance: vec![format!("grep -q {id} {id}.txt")],
        keys: String::new(),
        work: format!("echo {id} > {id}.txt"),
        review: String::new(),
    }
}

impl Unit {
    pub fn inputs(self, paths: &[&str]) -> Self {
        Self {
            inputs: owned(paths),
            ..self
        }
    }

    pub fn outputs(self, paths: &[&str]) -> Self {
        Self {
            outputs: owned(paths),
            ..self
        }
    }

    pub fn forbidden(self, paths: &[&str]) -> Self {
        Self {
            forbidden: owned(paths),
            ..self
        }
    }

    pub fn accept(self, commands: &[&str]) -> Self {
        Self {
            acceptance: owned(commands),
            ..self
        }
    }

    /// One more line of the contract's TOML table.
    pub fn key(self, line: &str) -> Self {
        Self {
            keys: format!("{}{line}\n", self.keys),
            ..self
        }
    }

    pub fn after(self, id: &str) -> Self {
        self.key(&format!("depends_on = {id:?}"))
    }

    /// The worker's whole script. Its prompt is in the file `$PROMPT`, and `await NAME` waits for `$OUT/NAME`.
    pub fn work(self, script: &str) -> Self {
        Self {
            work: script.to_owned(),
            ..self
        }
    }

    /// More for the worker to do, after what it does already.
    pub fn also(self, script: &str) -> Self {
        Self {
            work: format!("{}\n{script}", self.work),
            ..self
        }
    }

    /// The reviewer's script, with the same means as the worker's.
    pub fn review(self, script: &str) -> Self {
        Self {
            review: script.to_owned(),
            ..self
        }
    }
}

impl World {
    /// Writes `plan.toml`, which git ignores. `settings` is TOML: top-level keys, then tables.
    ///
    /// The agents are called `script` and `judge`. Each prompt is kept as `$OUT/ROLE.UNIT.ATTEMPT.prompt`, with
    /// any `/` in the unit's id turned into `_`.
    pub fn plan(&self, settings: &str, units: &[Unit]) {
        let unless_set = |key: &str, value: &str| match settings
            .lines()
            .any(|line| line.trim().starts_with(&format!("{key} =")))
        {
            true => String::new(),
            false => format!("{key} = {value:?}\n"),
        };
        let (agent, out) = (r#"'. "$OUT/agent.sh"'"#, json!(self.out));
        let mut plan = format!(
            "{}{}{settings}\n",
            unless_set("worker", "script"),
            unless_set("reviewer", "judge")
        );
        plan += &format!("[agents.script]\ncommand = {agent}\n[agents.judge]\ncommand = {agent}\n");
        if !settings.contains("[sandbox]") {
            plan += &format!("[sandbox]\nmode = {:?}\nwrite = [{out}]\n", self.sandbox);
        }
        for Unit {
            id,
            inputs,
            outputs,
            forbidden,
            acceptance,
            keys,
            work,
            review,
        } in units
        {
            let [inputs, outputs, forbidden, acceptance] =
                [inputs, outputs, forbidden, acceptance].map(|list| json!(list));
            plan += &format!(
                "[[contract]]\nid = {id:?}\ngoal = \"Do {id}.\"\ninputs = {inputs}\noutputs = {outputs}\n"
            );
            plan += &format!("forbidden = {forbidden}\nacceptance = {acceptance}\n{keys}");
            self.write(self.out.join(format!("worker.{id}.sh")), work);
            self.write(self.out.join(format!("reviewer.{id}.sh")), review);
        }
        self.write(self.out.join("agent.sh"), AGENT);
        self.write("plan.toml", plan);
        self.write(self.home.join(".config/git/ignore"), "/plan.toml\n");
    }

    /// What a unit's worker or reviewer was told on an attempt.
    pub fn prompt(&self, role: &str, id: &str, attempt: u32) -> String {
        self.read(
            self.out
                .join(format!("{role}.{}.{attempt}.prompt", id.replace('/', "_"))),
        )
    }
}

const AGENT: &str = r#"
await() { until [ -e "$OUT/$1" ]; do sleep 0.02; done; }
PROMPT="$OUT/$FANOUT_ROLE.${FANOUT_UNIT//\//_}.$FANOUT_ATTEMPT.prompt"
cat > "$PROMPT"
if [ "$FANOUT_ROLE" = worker ]; then echo "$FANOUT_UNIT" >> "$OUT/runs"; fi
. "$OUT/$FANOUT_ROLE.${FANOUT_UNIT%%:*}.sh"
"#;

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}
