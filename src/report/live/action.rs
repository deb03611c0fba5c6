//! A request about the chosen unit, while the user confirms it or types its message.

use super::keys::Key;
use crate::model::{CommitId, Progress, State, UnitId};
use crate::schedule::Request;

pub struct Action {
    pub unit: UnitId,
    kind: Kind,
    typed: String,
}

enum Kind {
    /// The commit is the one that the user had before them.
    Approve(CommitId),
    Reject(CommitId),
    Answer,
    Hint,
    Rerun,
    Cancel,
}

pub enum Next {
    Wait,
    Drop,
    Send(Request),
}

impl Action {
    pub const KEYS: [char; 4] = ['a', 'm', 'r', 'c'];

    /// The error says why `key` does not apply to the unit.
    pub fn begin(key: char, unit: UnitId, progress: &Progress) -> Result<Self, String> {
        let waiting = progress
            .awaiting_person()
            .map(|change| change.commit.clone());
        let kind = match (key, waiting) {
            ('a', Some(commit)) => Kind::Approve(commit),
            ('a', None) => return Err(format!("{unit} does not wait for your review")),
            ('m', Some(commit)) => Kind::Reject(commit),
            ('m', None) if progress.question().is_some() => Kind::Answer,
            ('m', None) => Kind::Hint,
            ('r', _) if progress.state != State::Blocked => Kind::Rerun,
            ('c', _) if progress.state.is_open() => Kind::Cancel,
            _ => return Err(format!("{unit} is {}", progress.state)),
        };
        Ok(Self {
            unit,
            kind,
            typed: String::new(),
        })
    }

    pub fn press(&mut self, key: Key) -> Next {
        let takes_text = matches!(self.kind, Kind::Reject(_) | Kind::Answer | Kind::Hint);
        match key {
            Key::Char('y') if !takes_text => return Next::Send(self.request()),
            _ if !takes_text => return Next::Drop,
            Key::Escape => return Next::Drop,
            Key::Enter if !self.typed.trim().is_empty() => return Next::Send(self.request()),
            Key::Char(letter) => self.typed.push(letter),
            Key::Backspace => _ = self.typed.pop(),
            _ => {}
        }
        Next::Wait
    }

    /// What is asked, and the end of what has been typed, in about `width` columns.
    pub fn line(&self, width: usize) -> String {
        let unit = super::draw::fit_name(&self.unit, width / 3);
        let question = match self.kind {
            Kind::Approve(_) => return format!("Approve {unit}? y/n"),
            Kind::Rerun => return format!("Give {unit} fresh attempts? y/n"),
            Kind::Cancel => return format!("Cancel {unit}? y/n"),
            Kind::Reject(_) => format!("Send {unit} back because:"),
            Kind::Answer => format!("Answer {unit}:"),
            Kind::Hint => format!("Rerun {unit} with the hint:"),
        };
        let room = width.saturating_sub(question.chars().count() + 3);
        let (typed, _) =
            unicode_truncate::UnicodeTruncateStr::unicode_truncate_start(&*self.typed, room);
        format!("{question} {typed}▏")
    }

    fn request(&self) -> Request {
        let message = self.typed.trim().to_owned();
        match &self.kind {
            Kind::Approve(commit) => Request::Approve {
                commit: commit.clone(),
            },
            Kind::Reject(commit) => Request::Reject {
                commit: commit.clone(),
                message,
            },
            Kind::Answer | Kind::Hint => Request::Rerun {
                worker: None,
                message: Some(message),
            },
            Kind::Rerun => Request::Rerun {
                worker: None,
                message: None,
            },
            Kind::Cancel => Request::Cancel,
        }
    }
}
