//! The few colours that fanout uses, named for what they mean.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::model::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Busy,
    Quiet,
    Strong,
}

impl Tone {
    pub fn of(state: State) -> Self {
        match state {
            State::Pending | State::Reverted => Self::Quiet,
            State::Working | State::Checking | State::Reviewing | State::Queued => Self::Busy,
            State::Merged | State::Unchanged => Self::Good,
            State::Rejected => Self::Bad,
            State::Blocked => Self::Warning,
        }
    }

    /// `text` in this colour, for a stream that drops colours where they are not wanted.
    pub fn paint(self, text: impl Display) -> String {
        let style = match self {
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Busy => AnsiColor::Cyan.on_default(),
            Self::Quiet => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
        };
        format!("{style}{text}{style:#}")
    }
}
