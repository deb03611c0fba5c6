use crate::model::text::one_line;
use crate::model::{ProviderFault, Usage};

/// What came of running an agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub ending: Ending,
    /// A model's final message, or a command's standard output.
    pub text: String,
    /// Both streams of a command.
    pub printed: String,
    /// As much as is known, even of a run that was killed.
    pub usage: Usage,
    /// A `command` agent may speak by its exit code alone; a model may not.
    pub from_command: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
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
    pub(super) fn of_model(ending: Ending, text: String, usage: Usage) -> Self {
        Self { ending, text, printed: String::new(), usage, from_command: false }
    }

    /// The last line, if it starts `BLOCKED:` or `NEEDS_CONTEXT:`, whatever the exit code.
    pub fn gave_up(&self) -> Option<String> {
        // A script that fails, or has nothing else to say, may well say this on standard error.
        let stderr_counts = self.ending != Ending::Finished || self.text.trim().is_empty();
        giving_up(&self.text).or_else(|| giving_up(&self.printed).filter(|_| stderr_counts))
    }

    /// Why a run that did not finish gave no answer.
    pub fn unanswered(&self) -> Option<String> {
        match &self.ending {
            Ending::Finished => None,
            Ending::Failed { ending, output, .. } => Some(format!("it {ending}{}", last_words(output))),
            Ending::Provider(ProviderFault::Limited { message, .. } | ProviderFault::Dead { message }) => {
                Some(format!("its provider failed: {message}"))
            }
            Ending::Provider(ProviderFault::Budget) => Some("it reached the cost limit".to_owned()),
            Ending::Cancelled => Some("it was cancelled".to_owned()),
        }
    }
}

fn giving_up(text: &str) -> Option<String> {
    // Models dress the line up as Markdown.
    let is_markup = |c: char| c.is_whitespace() || matches!(c, '*' | '`' | '#');
    let last = text.lines().map(|line| line.trim_start_matches(is_markup)).rfind(|line| !line.is_empty())?;
    let (word, reason) = last.split_once(':')?;
    let word = word.trim_end_matches(is_markup);
    matches!(word, "BLOCKED" | "NEEDS_CONTEXT")
        .then(|| one_line(&format!("{word}: {}", reason.trim_matches('*')), 2_000))
}

/// ": " and the last line of `text` that says something, or nothing.
pub(super) fn last_words(text: &str) -> String {
    let last = text.lines().rfind(|line| line.contains(char::is_alphanumeric));
    last.map(|line| format!(": {}", one_line(line, 200))).unwrap_or_default()
}
