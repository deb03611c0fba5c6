//! Writes the messages of the commits that land. Their trailers are a stored format, which `trailers` reads.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

use super::base::Base;
use crate::git::Repo;
use crate::journal::Header;
use crate::model::text::{count, one_line};
use crate::model::{CommitId, ContractHash, UnitId};
use crate::plan::contract::template::{Placeholder, Template, braced_words};
use crate::plan::{Field, Settings, Unit};

const WIDTH: usize = 72;
pub(super) const PART_OF_BASE: &str = "\nFanout-Part-Of: ";

pub(crate) struct Messages<'a> {
    settings: &'a Settings,
    /// The `Signed-off-by` line, or nothing.
    sign_off: String,
}

impl<'a> Messages<'a> {
    pub fn new(repo: &Repo, settings: &'a Settings) -> Self {
        let sign_off = repo.sign_off(settings.commit.sign_off);
        Self {
            settings,
            sign_off: sign_off.unwrap_or_default(),
        }
    }

    pub fn unit(&self, unit: &Unit, header: &Header) -> String {
        let subject = self.subject(unit);
        let goal = one_line(&unit.goal, 2000);
        let body = if without_full_stop(&goal) == subject {
            String::new()
        } else {
            paragraph(&format!("Goal: {goal}"))
        };
        let trailers = self.unit_trailers(unit, &unit.hash, header);
        format!("{subject}\n\n{body}{trailers}{}", self.sign_off)
    }

    /// For an empty commit that stands for the units' own, as a squash merge that quotes them would.
    pub fn adoption(&self, units: &[(&Unit, &ContractHash)], header: &Header) -> String {
        let blocks: Vec<_> = units
            .iter()
            .map(|(unit, hash)| self.unit_trailers(unit, hash, header))
            .collect();
        let kind = if self.is_conventional() {
            "chore: record"
        } else {
            "Record"
        };
        let units = count(units.len(), "unit");
        format!(
            "{kind} {units} as merged\n\n{}{}",
            blocks.join("\n"),
            self.sign_off
        )
    }

    /// `undone` is none for a unit that changed nothing.
    pub fn revert(&self, unit: &Unit, undone: Option<&CommitId>, note: Option<&str>) -> String {
        let subject = shorten(&format!("Revert \"{}\"", self.subject(unit)));
        let undone = undone.map(|commit| format!("This reverts commit {commit}.\n\n"));
        let note = note.map(|note| paragraph(&format!("Reason: {}", one_line(note, 2000))));
        format!(
            "{subject}\n\n{}{}Fanout-Plan: {}\nFanout-Reverted: {}\n{}",
            undone.unwrap_or_default(),
            note.unwrap_or_default(),
            self.settings.name,
            unit.id,
            self.sign_off
        )
    }

    /// A sync that reopens more units after its merge does so in a commit that is no merge.
    pub fn sync(
        &self,
        base: &Base,
        is_merge: bool,
        reopened: &[&UnitId],
        dropped: &[&UnitId],
    ) -> String {
        let Settings { name, target, .. } = self.settings;
        let units = count(reopened.len() + dropped.len(), "unit");
        let subject = match is_merge {
            true => format!("Merge {} into {target}", base.name),
            false if self.is_conventional() => format!("chore: reopen {units}"),
            false => format!("Reopen {units}"),
        };
        let mut text = format!("{subject}\n\n");
        if !reopened.is_empty() || !dropped.is_empty() {
            text += &paragraph(&format!(
                "This puts the files of {units} back as they are on {}.",
                base.name
            ));
        }
        text += &format!("Fanout-Plan: {name}\nFanout-Base: {}\n", base.commit);
        text.extend(reopened.iter().map(|id| format!("Fanout-Reopened: {id}\n")));
        text.extend(dropped.iter().map(|id| format!("Fanout-Dropped: {id}\n")));
        text + &self.sign_off
    }

    /// For a commit with those of the base's changes whose conflicts are left to a person.
    pub fn part_of(&self, base: &Base) -> String {
        let kind = if self.is_conventional() {
            "chore: take"
        } else {
            "Take"
        };
        format!(
            "{kind} the conflicting changes of {}\n{PART_OF_BASE}{}\n{}",
            base.name, base.commit, self.sign_off
        )
    }

    fn subject(&self, unit: &Unit) -> String {
        let goal = one_line(&unit.goal, 2000);
        let goal = without_full_stop(goal.split(". ").next().unwrap_or_default());
        let title = title(&unit.text()).filter(|title| title != unit.contract.as_str());
        let template = self
            .settings
            .commit
            .subject
            .as_deref()
            .unwrap_or("{{title}}");

        let mut subject = String::new();
        let mut copied = 0;
        for (span, word) in braced_words(template) {
            subject += &template[copied..span.start];
            copied = span.end;
            let sentence = match word {
                "goal" => goal,
                "title" => title.as_deref().map_or(goal, without_full_stop),
                _ => {
                    subject += &name_part(unit, word);
                    continue;
                }
            };
            if self.is_conventional() && subject.ends_with(": ") {
                subject += &lower_first(sentence);
            } else {
                subject += sentence;
            }
        }
        subject += &template[copied..];
        shorten(&one_line(&subject, usize::MAX))
    }

    /// Whether subjects begin like `fix(parser): `. The linters of that convention refuse a capital after it.
    fn is_conventional(&self) -> bool {
        let template = self.settings.commit.subject.as_deref().unwrap_or_default();
        template.split_once(": ").is_some_and(|(prefix, _)| {
            let kind = prefix.split(['(', '!']).next().unwrap_or_default();
            !kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_lowercase())
        })
    }

    fn unit_trailers(&self, unit: &Unit, hash: &ContractHash, header: &Header) -> String {
        let id = &unit.id;
        let plan = &self.settings.name;
        let mut text = format!("Fanout-Plan: {plan}\nFanout-Unit: {id}\nFanout-Contract: {hash}\n");
        if unit.group.is_some() {
            text.extend(
                unit.items
                    .iter()
                    .map(|item| format!("Fanout-Item: {item}\n")),
            );
        }
        let keys: Vec<_> = header.matched_since.keys().map(String::as_str).collect();
        if !keys.is_empty() {
            text += &format!("Fanout-Each: {}\n", keys.join(" "));
        }
        if let Some(base) = header.bases.last() {
            text += &format!("Fanout-Base: {base}\n");
        }
        text
    }
}

/// The value of `{{id}}` or of an item placeholder. A unit with no item has its id for each.
fn name_part(unit: &Unit, word: &str) -> String {
    match Placeholder::named(word) {
        Some(_) if !unit.items.is_empty() => {
            Template::new(format!("{{{{{word}}}}}")).fill(&unit.items)
        }
        _ => unit.id.to_string(),
    }
}

/// The level-one heading that opens a contract, unless it only names a field or the kind of document.
fn title(contract: &str) -> Option<String> {
    let mut events = Parser::new(contract);
    let Event::Start(Tag::Heading {
        level: HeadingLevel::H1,
        ..
    }) = events.next()?
    else {
        return None;
    };
    let mut heading = String::new();
    for event in events {
        match event {
            Event::Text(text) => heading += &text,
            Event::Code(code) => heading += &format!("`{code}`"),
            Event::End(pulldown_cmark::TagEnd::Heading(_)) => break,
            _ => {}
        }
    }
    let (label, rest) = heading.split_once(':').unwrap_or((&heading, ""));
    let label = label.trim().to_lowercase();
    let is_a_label = ["contract", "task", "task contract"].contains(&label.as_str())
        || Field::ALL.iter().any(|field| field.key() == label);
    let title = one_line(if is_a_label { rest } else { &heading }, 2000);
    (!title.is_empty()).then_some(title)
}

fn without_full_stop(sentence: &str) -> &str {
    sentence.trim_end_matches(['.', '。'])
}

/// Leaves a name such as `README` or `JsonParser` as it is.
fn lower_first(sentence: &str) -> String {
    let mut letters = sentence.chars();
    let first = letters.next();
    let rest = letters.as_str();
    let is_a_name = rest
        .split(' ')
        .next()
        .is_some_and(|word| word.contains(char::is_uppercase));
    match first {
        Some(first) if !is_a_name => format!("{}{rest}", first.to_lowercase()),
        _ => sentence.to_owned(),
    }
}

/// Cuts a long subject after a whole word.
fn shorten(subject: &str) -> String {
    if subject.chars().count() <= WIDTH {
        return subject.to_owned();
    }
    let start: String = subject.chars().take(WIDTH).collect();
    match start.rsplit_once(' ') {
        Some((words, _)) => format!("{}…", words.trim_end_matches([',', ';', ':', '.'])),
        None => one_line(subject, WIDTH),
    }
}

/// `text` wrapped, and followed by an empty line. No later line begins like a trailer, so the user's text cannot
/// pass for one.
fn paragraph(text: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match words.last_mut() {
            Some(last) if word.ends_with(':') || word == "This" => *last += &format!(" {word}"),
            _ => words.push(word.to_owned()),
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => {
                *line += &format!(" {word}");
            }
            _ => lines.push(word),
        }
    }
    lines.join("\n") + "\n\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_opening_heading_without_its_label() {
        let cases = [
            ("# Parse `dates`\n## Goal\nx", Some("Parse `dates`")),
            ("# Contract: Parse dates\n", Some("Parse dates")),
            ("# fix: parse dates\n", Some("fix: parse dates")),
            ("# Goal\nDates parse.", None),
            ("## Goal\nDates parse.\n# Notes", None),
        ];
        for (contract, expected) in cases {
            assert_eq!(title(contract).as_deref(), expected);
        }
    }

    #[test]
    fn no_wrapped_line_passes_for_a_trailer() {
        for padding in 0..WIDTH {
            let text = format!(
                "Goal: {} Fanout-Plan: x This reverts commit",
                "a".repeat(padding)
            );
            for line in paragraph(&text).lines() {
                assert!(
                    !line.starts_with("Fanout-") && !line.starts_with("This"),
                    "{line}"
                );
            }
        }
    }
}
