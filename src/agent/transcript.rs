//! What a CLI's events have said so far, in one form for all of them.

use std::collections::{BTreeSet, HashMap};
use std::ops::AddAssign;

use jiff::Timestamp;
use serde_json::Value;

use super::clis::Adapter;
use super::fault::Fault;
use super::usage_file::RecordName;
use super::{AgentEnding, Cli};
use crate::model::text::one_line;
use crate::model::{Prices, Usage};

/// Far more than a model can say in one message.
const MOST_TEXT_BYTES: usize = 4 << 20;
const MOST_DENIALS: usize = 10;
const MOST_SKILLS: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Transcript {
    /// Whether the CLI has printed any event.
    pub has_begun: bool,
    /// The file in which the CLI counts its tokens as it goes.
    pub record: Option<RecordName>,
    /// What the model said since it last used a tool.
    pub text: String,
    /// What it is doing, until someone takes that to show.
    pub activity: Option<String>,
    /// The tool calls that the CLI refused to make.
    pub denied: Vec<String>,
    /// The tool calls that have no result yet, by id.
    open_calls: HashMap<String, ToolCall>,
    /// How often the model has answered.
    turns: u64,
    /// The id of the last turn, if the CLI reports those.
    turn: Option<String>,
    /// The skills that the model has loaded.
    pub skills: BTreeSet<String>,
    /// The variable from which the CLI says that it took its key.
    pub key_variable: Option<String>,
    pub tokens: Tokens,
    /// The id of the last message in `tokens`.
    last_counted: String,
    pub cost_usd: Option<f64>,
    /// Whether `tokens` and `cost_usd` cover every request.
    pub totals_known: bool,
    /// Whether the model has answered at all. Until it has, nothing is spent.
    answered: bool,
    /// Whether the CLI ended by itself, and so is waiting for no answer.
    exited: bool,
    /// The provider's last failure, unless the model has answered since.
    pub trouble: Option<Fault>,
    /// When a usage limit lifts.
    pub reset: Option<Timestamp>,
    pub end: Option<End>,
    /// Whether its log-in is renewed from outside, which can take a few seconds after it has expired.
    pub is_login_renewed: bool,
    /// The CLI would go on, but there is no point in letting it.
    pub abandoned: bool,
}

#[derive(Debug)]
pub(super) struct ToolCall {
    /// In a few words: "Edit src/a.js".
    pub summary: String,
    /// The skills that it loads if it succeeds.
    pub skills: Vec<String>,
}

/// How the CLI itself says that the run ended.
#[derive(Debug)]
pub(super) enum End {
    Done,
    /// The unit's own failure.
    Error(String),
    /// A request failed, and the event does not say why.
    Unexplained(String),
    Provider(Fault),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// How the process ended.
pub(super) struct Exit<'a> {
    /// None if it was killed.
    pub code: Option<i32>,
    /// Killed by fanout for its silence or its time.
    pub overdue: bool,
    pub words: String,
    pub output: &'a str,
}

impl Transcript {
    pub fn take_line(&mut self, adapter: &dyn Adapter, line: &[u8]) {
        if let (false, Ok(event)) = (self.abandoned, serde_json::from_slice::<Value>(line)) {
            self.has_begun |= event["type"].is_string();
            adapter.read(&event, self);
        }
    }

    pub fn said(&mut self, text: &str) {
        self.text.clear();
        self.said_more(text);
    }

    pub fn said_more(&mut self, text: &str) {
        if self.text.len() < MOST_TEXT_BYTES {
            self.text.push_str(text);
        }
        self.answered = true;
        self.trouble = None;
    }

    pub fn did(&mut self, action: String) {
        self.said("");
        self.activity = Some(action);
    }

    pub fn call_started(&mut self, id: &str, call: ToolCall) {
        // Where a CLI does not report its turns, a call that starts while none is open begins one.
        self.turns += u64::from(self.open_calls.is_empty() && self.turn.is_none());
        self.did(call.summary.clone());
        self.open_calls.insert(id.to_owned(), call);
    }

    /// Returns the call's summary.
    pub fn call_ended(&mut self, id: &str, has_succeeded: bool) -> Option<String> {
        let call = self.open_calls.remove(id)?;
        if has_succeeded {
            self.loaded(&call.skills);
        }
        Some(call.summary)
    }

    /// For a CLI that reports its turns. It may report one several times.
    pub fn in_turn(&mut self, id: &str) {
        let before = self.turn.replace(id.to_owned());
        self.turns += u64::from(before != self.turn);
    }

    pub fn loaded(&mut self, skills: &[String]) {
        let room = MOST_SKILLS.saturating_sub(self.skills.len());
        let names = skills.iter().take(room).map(|name| one_line(name, 100));
        self.skills.extend(names);
    }

    /// Not every CLI can be given such a limit, so fanout keeps it for all of them.
    pub fn limit_turns(&mut self, most: u64) {
        if self.turns > most && self.end.is_none() {
            let message = format!("it reached its definition's limit of {most} turns");
            self.end = Some(End::Error(message));
            self.abandoned = true;
        }
    }

    pub fn was_denied(&mut self, call: &str) {
        let call = one_line(call, 200);
        if self.denied.len() < MOST_DENIALS && !self.denied.contains(&call) {
            self.denied.push(call);
        }
    }

    /// Adds a message's tokens, unless it is the one that was counted last.
    pub fn count(&mut self, id: &str, tokens: Tokens) {
        if self.last_counted != id {
            id.clone_into(&mut self.last_counted);
            self.tokens += tokens;
        }
    }

    pub fn retrying(&mut self, fault: Fault) {
        self.activity = Some("waiting for the provider".to_owned());
        self.trouble = Some(fault);
    }

    pub fn abandon(&mut self, fault: Fault) {
        self.end = Some(End::Provider(fault));
        self.abandoned = true;
    }

    /// Whether the model's last step was a tool call, so that it needs at least one more request.
    pub fn is_mid_task(&self) -> bool {
        self.end.is_none() && self.text.is_empty()
    }

    /// Whether the CLI has counted its tokens, and nobody knows what they cost.
    pub fn is_unpriced(&self, prices: Option<Prices>) -> bool {
        self.totals_known
            && self.tokens != Tokens::default()
            && self.cost_usd.is_none()
            && prices.is_none()
    }

    /// Exit 0 proves nothing: a run is finished only if its events say so too.
    pub fn ending(&mut self, cli: &Cli, exit: Exit) -> AgentEnding {
        self.exited = exit.code.is_some();
        let fault = match &self.end {
            Some(End::Done) if exit.code == Some(0) || exit.overdue => {
                return AgentEnding::Finished;
            }
            Some(End::Provider(fault)) => Some(fault.clone()),
            Some(End::Unexplained(message)) => cli
                .adapter
                .diagnose(self, exit.code, exit.output)
                .or_else(|| Fault::of_request(None, message)),
            None if self.trouble.is_some() => self.trouble.clone(),
            _ => cli.adapter.diagnose(self, exit.code, exit.output),
        };
        if let Some(mut fault) = fault {
            if let Fault::Limited { until, .. } = &mut fault {
                *until = until.or(self.reset);
            }
            self.end = Some(End::Provider(fault.clone()));
            return AgentEnding::Provider(fault.report(cli));
        }
        let output = match &self.end {
            Some(End::Error(message) | End::Unexplained(message)) if !message.is_empty() => {
                message.clone()
            }
            // Events are for the log; what helps a reader is whatever else the CLI printed.
            _ => {
                let plain = exit
                    .output
                    .lines()
                    .filter(|line| !line.starts_with('{') && !line.ends_with('}'));
                self.text
                    .lines()
                    .chain(plain)
                    .collect::<Vec<_>>()
                    .join("\n")
            }
        };
        let ending = if exit.code == Some(0) {
            "stopped without finishing".to_owned()
        } else {
            exit.words
        };
        AgentEnding::Failed {
            ending,
            code: exit.code,
            output,
        }
    }

    /// The plan's `prices` overrule the CLI, which knows only list prices.
    pub fn usage(&self, prices: Option<Prices>) -> Usage {
        let Tokens {
            input,
            cached,
            output,
        } = self.tokens;
        let priced = prices.map(|prices| {
            let cached = cached as f64 * prices.cached.unwrap_or(prices.input);
            (input as f64 * prices.input + cached + output as f64 * prices.output) / 1e6
        });
        let cost = priced.or(self.cost_usd);
        let refused = !self.answered
            && self.tokens == Tokens::default()
            && (self.exited || self.end.is_some());
        let known = refused || (self.totals_known && cost.is_some());
        Usage {
            input_tokens: input,
            cached_tokens: cached,
            output_tokens: output,
            cost_usd: cost.unwrap_or(0.0),
            unpriced_runs: u32::from(!known),
        }
    }
}

impl End {
    pub fn from_fault(fault: Option<Fault>, message: &str) -> Self {
        fault.map_or_else(|| Self::Error(message.to_owned()), Self::Provider)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}
