//! `[commit]`: how the project wants its commit messages.

use super::keys::CommitKeys;
use super::table::Reader;
use crate::plan::contract::template::{Placeholder, braced_words};

#[derive(Clone, Debug, Default)]
pub struct CommitStyle {
    /// None leaves it to git's `format.signOff`.
    pub sign_off: Option<bool>,
    pub subject: Option<String>,
}

impl CommitStyle {
    pub(super) fn read(keys: CommitKeys, reader: &mut Reader<'_>) -> Self {
        let subject = reader.text(keys.subject);
        if let Some(subject) = &subject {
            let is_known = |word: &str| {
                ["goal", "title", "id"].contains(&word)
                    || Placeholder::NAMED.iter().any(|(name, _)| *name == word)
            };
            for (_, word) in braced_words(&subject.value).filter(|(_, word)| !is_known(word)) {
                reader.problems.add(
                    &subject.place,
                    format!("`{{{{{word}}}}}` is not a placeholder"),
                    "a subject takes {{goal}}, {{title}}, {{id}}, {{item}}, {{dir}}, {{name}} and {{stem}}",
                );
            }
        }
        Self {
            sign_off: keys.sign_off,
            subject: subject.map(|subject| subject.value),
        }
    }
}
