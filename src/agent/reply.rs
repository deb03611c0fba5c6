use crate::model::text::{excerpt, one_line, printable};
use crate::model::{ProviderFault, Usage};

const LONGEST_REASON: usize = 2_000;

/// What came of running an agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub ending: AgentEnding,
    /// A model's final message, or a command's standard output.
    pub text: String,
    /// Both streams of a command.
    pub printed: String,
    /// As much as is known, even of a run that was killed.
    pub usage: Usage,
    /// The tool calls that the CLI refused to make, each in a few words.
    pub denied: Vec<String>,
    /// The skills that the model loaded.
    pub skills: Vec<String>,
    /// A `command` agent may speak by its exit code alone; a model may not.
    pub from_command: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AgentEnding {
    /// It ran to its end, which says nothing of the work.
    Finished,
    Failed {
        /// In words that follow "the worker": "exited 2", "timed out after 30m".
        ending: String,
        code: Option<i32>,
        output: String,
    },
    Provider(ProviderFault),
    Cancelled,
}

impl Reply {
    pub(super) fn of_model(ending: AgentEnding, text: String, usage: Usage) -> Self {
        Self {
            ending,
            text,
            printed: String::new(),
            usage,
            denied: Vec::new(),
            skills: Vec::new(),
            from_command: false,
        }
    }

    /// The last line, if it starts `BLOCKED:` or `NEEDS_CONTEXT:`, whatever the exit code. A script that fails may
    /// print more after it.
    pub fn gave_up(&self) -> Option<String> {
        if self.from_command && self.ending != AgentEnding::Finished {
            return self.gave_up_idle();
        }
        self.find_in_output(|text| giving_up(lines(text).last()?))
    }

    fn find_in_output(&self, find: impl Fn(&str) -> Option<String>) -> Option<String> {
        // A script that fails, or has nothing else to say, may well say this on standard error.
        let stderr_counts = self.ending != AgentEnding::Finished || self.text.trim().is_empty();
        find(&self.text).or_else(|| find(&self.printed).filter(|_| stderr_counts))
    }

    /// The same for a worker that changed nothing, which may go on to explain after that line.
    pub fn gave_up_idle(&self) -> Option<String> {
        let from_first = |text: &str| {
            let lines: Vec<_> = lines(text)
                .skip_while(|line| plea(line).is_none())
                .collect();
            giving_up(&lines.join(" "))
        };
        if !self.from_command {
            return from_first(&self.text);
        }
        // A script may print its prompt, where such lines are indented. Only its last line counts wherever it starts.
        let unindented = |text: &str| {
            let starts = text.lines().position(|line| plea(line).is_some())?;
            from_first(&text.lines().skip(starts).collect::<Vec<_>>().join("\n"))
        };
        self.find_in_output(|text| giving_up(lines(text).last()?).or_else(|| unindented(text)))
    }

    /// The end of what it said, for evidence.
    pub fn parting_words(&self) -> String {
        let said = if self.from_command {
            &self.printed
        } else {
            &self.text
        };
        printable(&excerpt(said.trim(), LONGEST_REASON))
    }

    /// Evidence that may explain any later failure of this attempt.
    pub fn denials(&self) -> Option<String> {
        if self.denied.is_empty() {
            return None;
        }
        let mut text = "The agent's own permission settings denied these tool calls:\n".to_owned();
        for call in &self.denied {
            text += &format!("- {call}\n");
        }
        Some(text)
    }

    /// Why a run that did not finish gave no answer.
    pub fn unanswered(&self) -> Option<String> {
        match &self.ending {
            AgentEnding::Finished => None,
            AgentEnding::Failed { ending, output, .. } => {
                Some(format!("it {ending}{}", last_words(output)))
            }
            AgentEnding::Provider(
                ProviderFault::Limited { message, .. } | ProviderFault::Dead { message },
            ) => Some(format!("its provider failed: {message}")),
            AgentEnding::Provider(ProviderFault::Budget) => {
                Some("it reached the cost limit".to_owned())
            }
            AgentEnding::Cancelled => Some("it was cancelled".to_owned()),
        }
    }
}

fn giving_up(line: &str) -> Option<String> {
    plea(line).map(|(word, reason)| one_line(&format!("{word}: {reason}"), LONGEST_REASON))
}

/// The lines that say something. "BLOCKED: none" is a report's empty field.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_empty_field = |reason: &str| {
        let first_clause = [". ", ";", "(", "—", "–", " - "]
            .iter()
            .fold(reason, |clause, end| {
                clause.split(end).next().unwrap_or_default()
            });
        let word = first_clause
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase();
        matches!(&*word, "none" | "n/a" | "na" | "no" | "nothing")
    };
    let lines = text.lines().map(|line| line.trim_start_matches(is_markup));
    lines.filter(move |line| {
        !line.is_empty() && !plea(line).is_some_and(|(_, reason)| is_empty_field(reason))
    })
}

/// `BLOCKED` or `NEEDS_CONTEXT`, and what follows it.
fn plea(line: &str) -> Option<(&str, &str)> {
    let (word, reason) = line.split_once(':')?;
    let word = word.trim_end_matches(is_markup);
    matches!(word, "BLOCKED" | "NEEDS_CONTEXT").then(|| (word, reason.trim_matches('*')))
}

/// Models dress the line up as Markdown.
fn is_markup(c: char) -> bool {
    c.is_whitespace() || matches!(c, '*' | '`' | '#')
}

/// ": " and the last line of `text` that says something, or nothing.
pub(super) fn last_words(text: &str) -> String {
    let last = text
        .lines()
        .rfind(|line| line.contains(char::is_alphanumeric));
    last.map(|line| format!(": {}", one_line(line, 200)))
        .unwrap_or_default()
}
