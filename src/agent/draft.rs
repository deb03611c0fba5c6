//! Reading a planner's answer.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Reply;
use super::answer::{only_object, strict_object};

/// A plan in parts, and not as TOML, so that a model cannot choose the agents or open the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Draft {
    #[serde(default)]
    pub setup: Vec<String>,
    #[serde(default)]
    pub checks: Vec<String>,
    #[serde(default)]
    pub shared: Vec<String>,
    pub contracts: Vec<DraftContract>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DraftContract {
    pub id: String,
    pub markdown: String,
}

impl Reply {
    /// The planner's draft, or why its text holds none.
    pub fn draft(&self) -> Result<Draft, String> {
        let answer = only_object(&self.text, "contracts")?;
        Draft::deserialize(answer)
            .map_err(|error| format!("its answer has the wrong shape: {error}"))
    }
}

pub(super) fn schema() -> Value {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    let contract = strict_object(json!({"id": {"type": "string"}, "markdown": {"type": "string"}}));
    strict_object(json!({
        "setup": strings,
        "checks": strings,
        "shared": strings,
        "contracts": {"type": "array", "items": contract},
    }))
}
