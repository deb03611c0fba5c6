//! Tells commands from prose under Acceptance Criteria, and holds each command against the words about it.

mod bullet;
mod layout;
mod purpose;
mod script;

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Block, Kind};
use super::entries;
use crate::plan::contract::Entry;
use crate::plan::contract::entry::undecorated;
use crate::plan::contract::terms::Field;
use crate::plan::lint::command::{self, Parts, Standing};
use crate::plan::problem::Problems;
use crate::plan::source::{Place, Source};
use layout::{announces_output, code, depth, gives_result, introduces, is_title, words};
use purpose::Purpose;
pub use purpose::names_checks;

const SHELLS: [&str; 8] = [
    "",
    "sh",
    "bash",
    "shell",
    "zsh",
    "console",
    "shell-session",
    "terminal",
];

pub fn read(blocks: Vec<Block>, source: &Arc<Source>, problems: &mut Problems) -> Vec<Entry> {
    let (entries, checks, leads) = Default::default();
    let mut criteria = Criteria {
        source,
        problems,
        entries,
        checks,
        leads,
    };
    let blocks = entries::joined(Field::Acceptance, blocks);
    // The depth and the checks of the last block with commands, while words may still speak of it.
    let mut last: Option<(usize, Range<usize>)> = None;
    let mut has_parts = false;
    for (at, block) in blocks.iter().enumerate() {
        let before = blocks[..at].last();
        let (first, depth) = (criteria.checks.len(), depth(block, before));
        criteria.close_leads(depth);
        criteria.block(block, before);
        if criteria.checks.len() > first {
            last = Some((depth, first..criteria.checks.len()));
            continue;
        }
        let words = words(block, source);
        last = last.filter(|(above, _)| gives_result(block, before, *above));
        if let Some((_, checks)) = &last {
            criteria.remark(&words, checks.clone());
        }
        if introduces(block, blocks.get(at + 1), last.is_some()) {
            has_parts |= is_title(block) && first == 0;
            let is_part = has_parts && (block.kind != Kind::Rule || first == 0);
            let unsaid = is_title(block).then_some(if is_part {
                Purpose::Part
            } else {
                Purpose::Unknown
            });
            let purpose = Purpose::of(&words).or(unsaid);
            criteria.leads.push(Lead {
                depth,
                words,
                purpose,
                first,
            });
        }
    }
    criteria.close_leads(0);
    criteria.entries
}

struct Criteria<'a> {
    source: &'a Arc<Source>,
    problems: &'a mut Problems,
    entries: Vec<Entry>,
    checks: Vec<Check>,
    /// What the next block stands under, the outermost first.
    leads: Vec<Lead>,
}

struct Check {
    line: String,
    place: Place,
    standing: Standing,
    /// Its own words say that it exits 0, or have been refused already.
    is_settled: bool,
}

/// A heading, an introduction, or a bullet with more under it.
struct Lead {
    depth: usize,
    words: String,
    purpose: Option<Purpose>,
    /// The first check under it.
    first: usize,
}

impl Criteria<'_> {
    fn block(&mut self, block: &Block, before: Option<&Block>) {
        let place = self.source.at(block.span.clone());
        match &block.kind {
            Kind::Rule => {}
            Kind::Code { language, lines } => {
                let text = code(lines, self.source);
                let is_output = language.is_empty() && before.is_some_and(announces_output);
                if SHELLS.contains(&language.as_str())
                    && !is_output
                    && self.is_criterion(&text, &place)
                {
                    self.script(lines);
                } else {
                    self.prose(&text, place);
                }
            }
            _ => {
                let plain = undecorated(&block.text);
                let clauses = bullet::clauses(&plain);
                if clauses.is_empty() && self.purpose() != Purpose::RuledOut {
                    self.warn_if_meant_to_run(&plain, &place);
                }
                if !clauses.is_empty()
                    && self.is_criterion(&self.source.text[block.span.clone()], &place)
                {
                    self.bullet(&block.text, &clauses, &place);
                } else {
                    self.prose(&block.text, place);
                }
            }
        }
    }

    fn purpose(&self) -> Purpose {
        let mut said = self.leads.iter().rev().filter_map(|lead| lead.purpose);
        let is_ruled_out = said.clone().any(|purpose| purpose == Purpose::RuledOut);
        if is_ruled_out {
            Purpose::RuledOut
        } else {
            said.next().unwrap_or(Purpose::Checks)
        }
    }

    /// Running `npm publish` is as bad as dropping a check, so the text and what it stands under must agree.
    fn is_criterion(&mut self, text: &str, place: &Place) -> bool {
        let to_run_it = "if it is one, put it under \"### Checks\"";
        let is_check = || text.contains("[ ]") || purpose::looks_like_a_check(text);
        let is_deed = || purpose::looks_like_a_deed(text);
        match self.purpose() {
            Purpose::Checks => return true,
            Purpose::Part if !is_deed() => return true,
            Purpose::Unknown if is_check() => return true,
            Purpose::Topic if purpose::only_asserts(text) && !is_deed() => return true,
            Purpose::RuledOut => {}
            Purpose::Other | Purpose::Topic if is_deed() && !is_check() => {
                self.problems.warn(
                    place,
                    "this is not taken for a criterion, and will not be run",
                    to_run_it,
                );
            }
            _ => self.problems.add(
                place,
                "cannot tell whether this is a criterion, to be run after every merge",
                format!(
                    "{to_run_it}; if not, under a heading of the same rank as Acceptance Criteria"
                ),
            ),
        }
        false
    }

    fn check(&mut self, line: &str, words: &str, place: &Place) {
        let standing = Standing::after(words);
        let is_refused = self
            .problems
            .take(place, command::agrees_with(line, words, standing))
            .is_none();
        let is_settled = is_refused || command::says_it_exits_0(words);
        self.checks.push(Check {
            line: line.to_owned(),
            place: place.clone(),
            standing,
            is_settled,
        });
    }

    /// Words about commands of several kinds count only if they speak of a result.
    fn remark(&mut self, words: &str, checks: Range<usize>) {
        let checks = self
            .checks
            .get_mut(checks)
            .filter(|_| !words.is_empty())
            .unwrap_or_default();
        let is_of_each = checks.len() == 1
            || command::is_about_a_result(words)
            || checks.iter().all(|check| Parts::of(&check.line).searches());
        for check in checks
            .iter_mut()
            .filter(|check| is_of_each && !check.is_settled)
        {
            let agrees =
                command::agrees_with_remark(&Parts::of(&check.line), words, check.standing);
            check.is_settled = self.problems.take(&check.place, agrees).is_none();
        }
    }

    fn close_leads(&mut self, depth: usize) {
        while let Some(lead) = self.leads.pop_if(|lead| lead.depth >= depth) {
            self.remark(&lead.words, lead.first..self.checks.len());
        }
    }

    fn prose(&mut self, text: &str, place: Place) {
        self.entries.push(Entry::new(text, place));
    }
}
