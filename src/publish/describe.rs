//! A pull request's title and body. Nothing that a contract or an agent wrote can be markup or a mention there.

use indexmap::{IndexMap, IndexSet};

use super::backlog::Backlog;
use super::stack::Part;
use crate::model::text::{count, one_line, some_of};
use crate::model::{Reviewer, Slice};
use crate::plan::Unit;
use crate::report::{code_span, markdown_text};

/// What people write outside of these two lines stays when the body is updated.
const BEGIN: &str = "<!-- fanout: begin -->";
const END: &str = "<!-- fanout: end -->";

/// GitHub refuses a body of over 65,536 characters, so each list has its share of them.
const MOST_BYTES_OF_CHANGES: usize = 35_000;
const MOST_BYTES_ELSE: usize = 7_000;

pub struct Description<'a> {
    pub backlog: &'a Backlog<'a>,
    pub part: &'a Part,
    pub parent: Option<&'a Slice>,
}

impl Description<'_> {
    pub fn title(&self) -> String {
        let steps = self
            .part
            .steps
            .iter()
            .map(|&step| &self.backlog.steps[step]);
        let subjects: IndexSet<_> = steps
            .filter_map(|step| step.message.lines().next())
            .collect();
        let title = match Vec::from_iter(subjects)[..] {
            [subject] => subject.to_owned(),
            _ => format!(
                "{}: {}",
                self.backlog.loaded.plan.settings.name, self.part.slice.name
            ),
        };
        // A title has no escapes. A word joiner breaks a mention or a "closes #1" unseen.
        one_line(&title, 200)
            .replace('@', "@\u{2060}")
            .replace('#', "#\u{2060}")
    }

    pub fn body(&self) -> String {
        let sections = [
            BEGIN.to_owned(),
            self.lead(),
            format!("### What to merge first\n\n{}", self.order()),
            format!("### What changed, and why\n\n{}", self.changes()),
            format!("### How it was checked\n\n{}", self.checks()),
            END.to_owned(),
        ];
        sections.join("\n\n")
    }

    /// `old` with its generated part brought up to date. If someone has removed the marks, it is all theirs.
    pub fn updated(&self, old: &str) -> String {
        let parts = old
            .split_once(BEGIN)
            .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
        parts.map_or(old.to_owned(), |(before, after)| {
            format!("{before}{}{after}", self.body())
        })
    }

    fn lead(&self) -> String {
        let slice = &self.part.slice;
        let plan = code_span(self.backlog.loaded.plan.settings.name.as_str());
        let mut lead = format!(
            "{} of the plan {plan}, opened by fanout.",
            count(slice.units.len(), "unit")
        );
        if !slice.owners.is_empty() {
            let owners = slice.owners.iter().map(|owner| code_span(owner.as_str()));
            lead += &format!(" Code owners: {}.", some_of(owners, 20));
        }
        if let Some(why) = &slice.joined {
            let why = markdown_text(&why.to_string());
            lead += &format!(" It joins slices that cannot merge apart. One needs another: {why}.");
        }
        lead
    }

    fn order(&self) -> String {
        let (Some(parent), Some((_, why))) = (self.parent, &self.part.parent) else {
            return "Nothing. This can merge now, by any method.".to_owned();
        };
        let name = code_span(parent.name.as_str());
        let name = parent
            .pull
            .as_ref()
            .map_or(name.clone(), |pull| format!("{name} ({})", pull.url));
        format!(
            "Merge {name} first: {}. `fanout pr` then moves this onto {}.",
            markdown_text(&why.to_string()),
            code_span(&self.backlog.base.name)
        )
    }

    fn changes(&self) -> String {
        let plan = &self.backlog.loaded.plan;
        let mut files = IndexMap::<String, IndexSet<String>>::new();
        for step in self
            .part
            .steps
            .iter()
            .map(|&step| &self.backlog.steps[step])
        {
            let what = match step.unit.map(|unit| &plan.units[unit]) {
                Some(Unit { id, goal, .. }) => {
                    format!(
                        "{}: {}",
                        code_span(id.as_str()),
                        markdown_text(&one_line(goal, 500))
                    )
                }
                None => {
                    let subject = one_line(step.message.lines().next().unwrap_or_default(), 200);
                    format!("Not from a contract: {}", markdown_text(&subject))
                }
            };
            let paths = step.paths.iter().map(|path| code_span(&path.to_string()));
            files.entry(what).or_default().extend(paths);
        }
        let items = files
            .iter()
            .map(|(what, files)| format!("{what}\n  - {}", some_of(files, 10)));
        list(items, MOST_BYTES_OF_CHANGES)
    }

    fn checks(&self) -> String {
        let plan = &self.backlog.loaded.plan;
        let units = self
            .part
            .slice
            .units
            .iter()
            .filter_map(|id| plan.find(id.as_str()));
        let units: Vec<_> = units.map(|unit| &plan.units[unit]).collect();
        let reviewers =
            units
                .iter()
                .flat_map(|unit| &unit.reviewer)
                .map(|reviewer| match reviewer {
                    Reviewer::Agent(name) => format!("the agent {}", code_span(name.as_str())),
                    Reviewer::Human => "a person".to_owned(),
                });
        let reviewers: IndexSet<_> = reviewers.collect();
        let review = match reviewers.is_empty() {
            true => String::new(),
            false => format!(
                "Each unit was checked against its scope, and approved by {}. ",
                some_of(reviewers, 5)
            ),
        };
        let commands = plan
            .settings
            .checks
            .iter()
            .chain(units.iter().flat_map(|unit| &unit.acceptance));
        let commands: IndexSet<_> = commands
            .map(|command| code_span(command.as_str()))
            .collect();
        format!(
            "{review}These commands passed on this slice, built on {}, unless a later contract has retired them. \
             So did those of the units that are there already.\n\n{}",
            code_span(&self.part.slice.base),
            list(commands.into_iter(), MOST_BYTES_ELSE)
        )
    }
}

fn list(items: impl ExactSizeIterator<Item = String>, most_bytes: usize) -> String {
    let mut left = items.len();
    let mut text = String::new();
    for item in items {
        if text.len() + item.len() > most_bytes {
            return format!("{text}- and {left} more");
        }
        // A file's name must not pass for the end of the generated part.
        text += &format!("- {}\n", item.replace("<!--", "<\u{2060}!--"));
        left -= 1;
    }
    text.trim_end().to_owned()
}
