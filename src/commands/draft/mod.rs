//! Has an agent draft a plan, and sends the errors back until it is valid. Nothing in a draft is run.

mod files;
mod task;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::{self, AgentEnding, Reply, prompt};
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{AgentName, AgentSpec, Cancel, CommitId, Shell, Usage};
use crate::plan::{self, Plan, Settings};
use crate::stages;
use crate::state::TempContext;
use crate::state::signals::Signals;
use crate::state::{Dirs, Error, Located, Result, open_repository};
use files::{Destination, Files};
use task::Task;

const MOST_DRAFTS: usize = 4;

pub struct DraftRequest {
    pub task: String,
    /// Task files in other forms, to turn into contracts.
    pub from: Vec<PathBuf>,
    /// The plan's file to be.
    pub out: PathBuf,
    pub agent: Option<AgentName>,
    pub model: Option<String>,
    /// A plan to take the agents, the sandbox and the timeout from.
    pub using: Option<PathBuf>,
}

pub enum Drafted {
    Written(Box<Plan>),
    /// A starter got its contracts. With the settings that the planner would have given it, as lines of a plan.
    Filled(Box<Plan>, String),
    /// No draft was valid, or the agent failed.
    Failed(String),
    /// The provider refused.
    Paused(String),
    Interrupted,
}

struct Drafting {
    repo: Arc<Repo>,
    base: CommitId,
    settings: Settings,
    agent: AgentSpec,
    task: Task,
    destination: Destination,
    /// The `worker` and `reviewer` of the new plan, if the user chose a ready-made agent.
    roles: Option<AgentName>,
    tell: fn(&str),
}

/// `tell` gets a line for each step on the way.
pub fn draft(dir: &Path, request: DraftRequest, tell: fn(&str)) -> Result<(Drafted, Usage)> {
    let task = Task::new(&request.task, &request.from)?;
    let repo = open_repository(dir)?;
    let no_commit = || {
        Error::refused(
            "the repository has no commit to explore",
            "commit its files first",
        )
    };
    let base = repo.resolve("HEAD")?.ok_or_else(no_commit)?;
    let destination = Destination::claim(&request.out)?;

    let using = request
        .using
        .as_deref()
        .or(destination.is_a_starter().then_some(&request.out));
    // Reading files needs no dependencies.
    let settings = Settings {
        setup: Vec::new(),
        copy: Vec::new(),
        ..settings(&repo, using)?
    };
    let agent = planner(&request, &settings)?;
    let roles = request.agent.filter(|_| request.using.is_none());
    let drafting = Drafting {
        repo,
        base,
        settings,
        agent,
        task,
        destination,
        roles,
        tell,
    };
    match Signals::catch()?.guard(move |cancel| drafting.run(cancel)) {
        Err(Error::Stage(stages::Error::Cancelled)) => Ok((Drafted::Interrupted, Usage::UNKNOWN)),
        done => done,
    }
}

/// Those of the plan at `using`, or else of an empty one.
fn settings(repo: &Arc<Repo>, using: Option<&Path>) -> Result<Settings> {
    let Some(using) = using else {
        let empty = plan::read(tempfile::NamedTempFile::new()?.path(), &agent::cli_names())?;
        return Ok(Settings {
            path: repo.root().join("plan.toml"),
            ..empty.settings().clone()
        });
    };
    match Located::at(repo.clone(), using)? {
        starter if starter.draft.is_a_starter() => Ok(starter.draft.settings().clone()),
        located => Ok(located.load()?.plan.settings.clone()),
    }
}

/// The agent asked for, else the last of the plan's workers, else the first on PATH.
fn planner(request: &DraftRequest, settings: &Settings) -> Result<AgentSpec> {
    let on_path = || agent::first_on_path().map(|cli| AgentName::new(cli.name()));
    let name = request
        .agent
        .as_ref()
        .or(settings.worker.last())
        .cloned()
        .or_else(on_path)
        .ok_or_else(|| {
            Error::refused(
                format!(
                    "no agent CLI is on PATH: {}",
                    some_of(crate::agent::cli_names(), usize::MAX)
                ),
                "install one of them, or write the contracts by hand after `fanout init`",
            )
        })?;
    let mut spec = settings.agents.get(&name).cloned().ok_or_else(|| {
        let known: Vec<_> = settings.agents.keys().map(AgentName::as_str).collect();
        Error::refused(
            format!("there is no agent `{name}`"),
            format!("choose one of {}", known.join(", ")),
        )
    })?;
    spec.model = request.model.clone().or(spec.model);
    agent::preflight(&spec, false, false)?;
    Ok(spec)
}

impl Drafting {
    fn run(&self, cancel: &Cancel) -> Result<(Drafted, Usage)> {
        let dirs = Dirs::new(&self.repo, &self.settings.name)?;
        let context = TempContext::open(&self.repo, &self.settings, &dirs, &self.base)?;
        let mut workspace = context.workspace(cancel);
        let mut usage = Usage::default();
        let mut refused: Option<(String, String)> = None;
        let mut last_files = None;
        (self.tell)(&format!(
            "{} is exploring commit {}",
            self.agent.name,
            self.base.short()
        ));

        for _ in 0..MOST_DRAFTS {
            if refused.is_some() {
                (self.tell)("The draft has errors, and goes back to be corrected");
            }
            let last = refused
                .as_ref()
                .map(|(answer, errors)| (answer.as_str(), errors.as_str()));
            let prompt = prompt::planner(&self.task.prompt, last);
            let reply = workspace.consult(&self.base, &self.agent, &prompt, &|step| {
                (self.tell)(&format!("  {step}"))
            })?;
            usage += reply.usage;
            if let Some(why) = reply.unanswered() {
                let why = format!(
                    "{} gave no plan: {why}{}",
                    self.agent.name,
                    kept(last_files)
                );
                let paused = matches!(reply.ending, AgentEnding::Provider(_));
                return Ok((
                    if paused {
                        Drafted::Paused(why)
                    } else {
                        Drafted::Failed(why)
                    },
                    usage,
                ));
            }
            let errors = match self.stage(&reply) {
                Ok(files) => match self.validate(&files)? {
                    Ok(plan) => return Ok((self.deliver(files, plan, &reply), usage)),
                    Err(errors) => {
                        last_files = Some(files);
                        errors
                    }
                },
                Err(errors) => errors,
            };
            refused = Some((reply.text, errors));
        }
        let errors = refused.map(|(_, errors)| errors).unwrap_or_default();
        let why = format!(
            "the plan still has errors after {MOST_DRAFTS} drafts:\n\n{errors}{}",
            kept(last_files)
        );
        Ok((Drafted::Failed(why), usage))
    }

    fn stage(&self, reply: &Reply) -> std::result::Result<Files, String> {
        Files::stage(
            &reply.draft()?,
            &self.destination,
            &self.task.summary,
            self.roles.as_ref(),
        )
    }

    /// The plan, or its errors in words.
    fn validate(&self, files: &Files) -> Result<std::result::Result<Plan, String>> {
        // Nobody has read the draft yet, so none of its commands runs, not even an `order_by`.
        let no_commands = |_: &CommitId, _: &Shell| Ok(String::new());
        let located = Located::at(self.repo.clone(), &files.plan());
        match located.and_then(|plan| {
            plan.expand_with(
                std::slice::from_ref(&self.base),
                &self.base,
                &|_| false,
                &no_commands,
            )
        }) {
            Err(Error::Plan(problems)) => Ok(Err(files.relative(&problems.render(false)))),
            plan => plan.map(Ok),
        }
    }

    fn deliver(&self, files: Files, plan: Plan, reply: &Reply) -> Drafted {
        match files.copy_to(&self.destination) {
            Ok(()) if self.destination.is_a_starter() => {
                let settings = reply.draft().map(|draft| files::settings_text(&draft));
                Drafted::Filled(Box::new(plan), settings.unwrap_or_default())
            }
            Ok(()) => Drafted::Written(Box::new(plan)),
            Err(error) => Drafted::Failed(format!("{error}{}", kept(Some(files)))),
        }
    }
}

/// A draft was paid for, and a person may be able to correct it.
fn kept(files: Option<Files>) -> String {
    files
        .map(|files| format!("\n\nThe last draft is kept in {}", files.keep().display()))
        .unwrap_or_default()
}
