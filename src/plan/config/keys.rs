//! The keys of a plan, as the user writes them. The comments on them are the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

use super::pr::{ForgeKind, SliceBy};
use super::settings::MergeOrder;
use super::values::{Count, Dollars, Length, List, Ports, Size, Spanned, Strings, Text, Until};
use crate::model::{CliName, Prices, SandboxMode};

/// The JSON Schema of a plan, for editors.
pub fn schema(clis: &[CliName]) -> String {
    let schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<PlanKeys>();
    let mut schema = schema.to_value();
    let kind = &mut schema["definitions"]["AgentKeys"]["properties"]["kind"];
    kind["enum"] = clis.iter().map(CliName::as_str).collect();
    format!("{schema:#}\n")
}

/// A plan for fanout: the contracts, and how they are worked, checked and merged.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "fanout plan")]
pub struct PlanKeys {
    /// The plan's name. Default: the file's stem.
    pub name: Option<Text>,
    /// Where a new target starts. Default: HEAD.
    pub base: Option<Text>,
    /// The branch that units land on. Default: fanout/NAME.
    pub target: Option<Text>,
    /// Markdown contracts: files, folders or globs, relative to this file.
    pub contracts: Option<List>,
    /// One agent, or a ladder: attempt n takes entry n, and the last repeats.
    pub worker: Option<List>,
    /// One agent, "human", or a list of which all must approve.
    pub reviewer: Option<List>,
    /// Workers at once. Default: 4.
    pub jobs: Option<Count>,
    /// Units in Stage A at once.
    pub check_jobs: Option<Count>,
    /// Reviews at once.
    pub review_jobs: Option<Count>,
    /// Attempts per unit. Default: 3.
    pub attempts: Option<Count>,
    /// The limit on each agent run and each command. Default: "30m".
    pub timeout: Option<Length>,
    /// The limit on `setup`, each acceptance command and each of `checks`. Default: `timeout`.
    pub check_timeout: Option<Length>,
    /// Commands that make a worktree usable.
    pub setup: Option<List>,
    /// The files whose change makes `setup` run again. Default: those that it is seen to read.
    pub setup_inputs: Option<List>,
    /// The project's own tests, which run at the gate.
    pub checks: Option<List>,
    /// A folder of checks that no agent can read. The file named after a contract runs after its acceptance commands.
    pub held_out: Option<Text>,
    /// Files of rules that every worker and reviewer is given.
    pub context: Option<List>,
    /// Paths that any unit may change, without taking turns.
    pub shared: Option<List>,
    /// Ignored files to copy from your checkout into each worktree.
    pub copy: Option<List>,
    /// Ignored build folders that are kept from one run of the commands to the next, so that builds there are incremental.
    pub keep: Option<List>,
    /// A command to run when the run ends or needs a person.
    pub notify: Option<Text>,
    pub limits: Option<LimitKeys>,
    pub merge: Option<MergeKeys>,
    pub commit: Option<CommitKeys>,
    pub pr: Option<PrKeys>,
    pub sandbox: Option<SandboxKeys>,
    pub engine: Option<EngineKeys>,
    /// Agents by name, beside the ready-made claude, codex, gemini and opencode.
    pub agents: Option<BTreeMap<String, Spanned<AgentKeys>>>,
    /// The ways of working that `fanout eval` compares, by name. An empty table is the plan as it stands.
    pub variants: Option<BTreeMap<String, Spanned<VariantKeys>>>,
    pub eval: Option<EvalKeys>,
    /// Contracts written in the plan. They come first in plan order.
    #[expect(
        dead_code,
        reason = "each is read by itself, so that a fault in one costs no second pass"
    )]
    pub contract: Option<Vec<ContractKeys>>,
}

/// When to stop starting workers.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitKeys {
    /// US dollars, summed across restarts.
    pub cost_usd: Option<Dollars>,
    /// Tokens, summed across restarts.
    pub tokens: Option<Count>,
    /// A time of day ("07:00") or a duration ("8h"), for each invocation.
    pub until: Option<Until>,
    /// Pause when the disk has less free than this. Default: "512 MB".
    pub min_free_disk: Option<Size>,
}

/// The merge queue.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeKeys {
    pub order: Option<MergeOrder>,
    /// The most units in one gate. Default: no limit.
    pub batch: Option<Count>,
}

/// The messages of the commits that land.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitKeys {
    /// Adds a Signed-off-by trailer. Default: git's format.signOff.
    pub sign_off: Option<bool>,
    /// The subject, with {{goal}}, {{title}}, {{id}} and the item placeholders. Default: "{{title}}".
    pub subject: Option<Text>,
}

/// How `fanout pr` cuts the target into pull requests.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PrKeys {
    /// What the units of one slice have in common. Default: "owner" with a CODEOWNERS file, else "all".
    pub by: Option<SliceBy>,
    /// A slice that would change more files is split. Default: 50.
    pub max_files: Option<Count>,
    /// The most pull requests that are open at once. Default: 10.
    pub max_open: Option<Count>,
    /// How often `fanout pr --fix` may work on one pull request. Default: 3.
    pub fix_rounds: Option<Count>,
    /// The git remote. Default: "origin".
    pub remote: Option<String>,
    /// Default: from the remote's URL.
    pub forge: Option<ForgeKind>,
}

/// What agents and commands may reach.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SandboxKeys {
    /// Default: "auto".
    pub mode: Option<SandboxMode>,
    /// More writable paths.
    pub write: Option<List>,
    /// More readable paths. Most of the home folder is unreadable by default.
    pub read: Option<List>,
    /// More unreadable paths.
    pub hide: Option<List>,
    /// Secret-looking variables to pass on all the same.
    pub env: Option<List>,
    /// Ports on this machine that commands may connect to, such as a database's.
    pub ports: Option<Ports>,
    /// If set, the only outside hosts that agents and commands may reach, such as "*.anthropic.com".
    pub network: Option<List>,
}

/// Runs the stages on other hosts.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EngineKeys {
    /// The server's address.
    pub server: Option<String>,
    /// The namespace on that server.
    pub namespace: Option<String>,
    /// The queue that hosts take work from. Default: "fanout".
    pub task_queue: Option<String>,
    /// The git remote through which hosts exchange commits. Default: "origin".
    pub remote: Option<String>,
}

/// A coding CLI with settings (`kind`), or any program (`command`).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentKeys {
    /// Which CLI this is.
    pub kind: Option<Text>,
    /// A shell line, or a program and its arguments as a list.
    pub command: Option<Spanned<Strings>>,
    /// An agent definition of Claude Code, Codex, Gemini CLI or opencode. `kind` defaults from where it lies.
    pub file: Option<Text>,
    /// The model, as the CLI names it.
    pub model: Option<String>,
    /// The reasoning effort, as the CLI names it.
    pub effort: Option<String>,
    /// Added to the CLI's command line.
    pub args: Option<List>,
    /// Variables for this agent alone.
    pub env: Option<BTreeMap<String, String>>,
    /// The most runs of this agent at once.
    pub jobs: Option<Count>,
    /// The CLI's executable, where it is not the usual name on PATH.
    pub program: Option<Text>,
    pub prices: Option<Spanned<Prices>>,
    /// How long the agent may print nothing before it is stopped.
    pub silence: Option<Length>,
}

/// How a variant's workers differ from the plan's.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantKeys {
    /// In place of the plan's and each contract's.
    pub worker: Option<List>,
    /// In place of the plan's. The reviewer keeps the plan's.
    pub context: Option<List>,
    /// Files and folders that its workers do not find. Your own rules and skills of those names are hidden too.
    pub remove: Option<List>,
    /// For a path in the repository, the file or folder that its workers find there, from the plan's folder.
    pub replace: Option<BTreeMap<String, Text>>,
}

/// Settings for `fanout eval`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EvalKeys {
    /// Contracts or units that have nothing to do with the skills under test.
    pub unrelated: Option<List>,
}

/// One piece of work, or with `for_each` one for each match.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["id", "goal", "inputs", "outputs", "forbidden", "acceptance"]))]
pub struct ContractKeys {
    /// Letters, digits, `-`, `_` and `.`.
    pub id: Option<Text>,
    /// What is true when the work is done. Its first sentence is the commit's subject.
    pub goal: Option<Text>,
    /// What the worker reads: paths and prose. A unit comes after those whose outputs it reads.
    pub inputs: Option<List>,
    /// All that may change: files, directories and globs. A file named exactly must change.
    pub outputs: Option<List>,
    /// What must not change: paths and prose.
    pub forbidden: Option<List>,
    /// Commands that exit 0 when the work is done, and after every later merge.
    pub acceptance: Option<List>,
    /// More text for the worker and the reviewer.
    pub notes: Option<Text>,
    /// Globs that give one unit for each match. `!` excludes; a trailing `/` takes directories.
    pub for_each: Option<List>,
    /// A regular expression: only files whose text matches.
    pub containing: Option<Text>,
    /// A command that prints pairs of items, as "first<TAB>then", or an import graph.
    pub order_by: Option<Text>,
    /// A command that prints other paths that an item's unit may change, as "item<TAB>path", or an import graph.
    pub related_by: Option<Text>,
    /// A command that prints "item<TAB>name", or an import graph. Items with one name, or on one cycle, form one unit.
    pub group_by: Option<Text>,
    /// A command that tries the change first. A worker starts only if its result fails.
    pub codemod: Option<Text>,
    /// Added to the plan's, for this contract.
    pub shared: Option<List>,
    /// Added to the plan's, for this contract.
    pub context: Option<List>,
    /// Units or contracts that must land first.
    pub depends_on: Option<List>,
    /// Contracts that must land first, and whose acceptance commands this one retires.
    pub supersedes: Option<List>,
    /// Lets a unit that changes nothing end as unchanged, if its acceptance commands pass.
    pub allow_no_change: Option<bool>,
    /// In place of the plan's.
    pub worker: Option<List>,
    /// In place of the plan's.
    pub reviewer: Option<List>,
    /// In place of the plan's.
    pub attempts: Option<Count>,
    /// In place of the plan's.
    pub timeout: Option<Length>,
}
