//! Compares the words in and around acceptance criteria with what will be run.

use super::search::{self, PlanFiles};
use super::words;
use crate::plan::contract::commands::{self, Criterion, Remark};
use crate::plan::contract::template::Template;
use crate::plan::contract::text::{code_span, is_one_of, split_code, undecorated};
use crate::plan::contract::{Entry, EntryKind, Field, Section};
use crate::plan::fix::Fix;
use crate::plan::problem::{Fault, Problems};
use crate::plan::source::At;
use crate::shell::{self, Script};

/// Sections whose commands are plainly not checks.
const ASIDES: &str = "note notes background context example examples usage step steps \
    implementation rollback setup hint hints 备注 说明 背景 步骤";
const CONFIRM: &str = "put \"exits 0\" after it (in a fence, \"# exits 0\")";

/// `criterion` comes from the entry at `index`. Returns false if it was refused.
pub fn check_command(
    criterion: &Criterion,
    section: &Section,
    index: usize,
    plan_files: &PlanFiles,
    problems: &mut Problems,
) -> bool {
    // A syntax error is reported when the command is added.
    let Ok(script) = shell::parse(&criterion.command) else {
        return true;
    };
    let lint = CommandLint {
        criterion,
        script: &script,
        section,
        index,
        plan_files,
    };
    let verdict = lint
        .is_a_command()
        .and_then(|()| lint.is_a_check())
        .and_then(|()| lint.agrees_with_words());
    if criterion.prelude.is_empty() {
        plan_files.check(&criterion.command, &script, &criterion.place, problems);
    }
    problems.take(&criterion.place, verdict).is_some()
}

struct CommandLint<'a> {
    criterion: &'a Criterion,
    script: &'a Script<'a>,
    section: &'a Section,
    index: usize,
    plan_files: &'a PlanFiles,
}

impl CommandLint<'_> {
    fn entry(&self) -> &Entry {
        &self.section.entries[self.index]
    }

    fn is_a_command(&self) -> Result<(), Fault> {
        let command = &self.criterion.command;
        if is_sentence(command) {
            let hint = match self.entry().kind {
                EntryKind::Toml => "put words for the reviewer in `notes`",
                _ => "write it as plain text, outside code",
            };
            return Err(Fault::new(
                "this reads as a sentence, and it would be run as a command",
                hint,
            ));
        }
        let mut inputs = self.script.commands().flat_map(|it| &it.inputs);
        if inputs.any(|input| {
            command[input.end..].starts_with("> ") && command[..input.start].ends_with('<')
        }) {
            return Err(Fault::new(
                "this command holds a placeholder that nothing fills in",
                "write it out",
            ));
        }
        match &self.entry().kind {
            EntryKind::Toml => Ok(()),
            EntryKind::Code { language, .. } => {
                let above = self
                    .index
                    .checked_sub(1)
                    .map(|above| &self.section.entries[above]);
                let is_announced = above.is_some_and(|it| {
                    it.text.ends_with([':', '：']) && words::OUTPUT.is_in(&it.text)
                });
                if language.is_empty() && is_announced {
                    return Err(Fault::new(
                        "this fence has no language, so its lines would be run",
                        "start it with ```text if it shows output, or with ```sh if it holds commands",
                    ));
                }
                Ok(())
            }
            _ if words::A_NAME.is_in(command) => Err(Fault::new(
                format!("`{command}` looks like a name, and it would be run as a command"),
                "write the whole command that checks it; or start the entry with a word, to leave it to the reviewer",
            )),
            _ => Ok(()),
        }
    }

    /// Running `npm publish` at every merge is as bad as dropping a check.
    fn is_a_check(&self) -> Result<(), Fault> {
        if self.criterion.is_said_to_pass || self.entry().kind == EntryKind::Toml {
            return Ok(());
        }
        let is_deed = self
            .script
            .commands()
            .any(|it| words::DEEDS.is_in(&it.words.join(" ")));
        if is_deed
            || self
                .titles()
                .any(|title| words::NOT_CHECKS.is_in(&title.text))
        {
            return Err(Fault::new(
                "this would be run after every merge, but it may not be meant as a check",
                format!("if it is one, {CONFIRM}; if not, move it under \"## Notes\""),
            ));
        }
        Ok(())
    }

    fn titles(&self) -> impl Iterator<Item = &Entry> {
        self.section
            .ancestors(self.index)
            .map(|above| &self.section.entries[above])
    }

    /// The words that say what the command should do, and the other words near it.
    fn nearby_words(&self) -> (Vec<&str>, Vec<&str>) {
        let mut results = self.script.comments.clone();
        let mut others = Vec::new();
        for remark in &self.criterion.remarks {
            match remark {
                Remark::Above(text) => others.push(text.as_str()),
                Remark::Between(text) if !words::EXPECTATION.is_in(text) => {}
                Remark::Below(text) | Remark::Between(text) => results.push(text),
            }
        }
        let is_last_in_entry = self
            .entry()
            .place
            .source
            .text
            .get(self.criterion.span.end..self.entry().span.end)
            .is_none_or(|rest| rest.trim().lines().count() <= 1);
        for (distance, later) in self.section.entries[self.index + 1..].iter().enumerate() {
            let is_about_it = later.parent == Some(self.index)
                || distance == 0
                    && (words::EXPECTATION.is_in(&later.text)
                        || later.kind == EntryKind::Paragraph && !later.text.ends_with(':'));
            if !is_about_it || !is_last_in_entry || !commands::read(later).is_empty() {
                break;
            }
            results.push(&later.text);
        }
        others.extend(self.titles().map(|title| title.text.as_str()));
        (results, others)
    }

    fn agrees_with_words(&self) -> Result<(), Fault> {
        let end = self.script.top_level().last().map_or(0, |it| it.span.end);
        let command = &self.criterion.command[..end];
        let handles_status = self.script.has_fallback
            || command.contains("$?")
            || self.script.top_level().any(|it| it.negation.is_some());
        if handles_status {
            return Ok(());
        }
        let (results, others) = self.nearby_words();
        let is_toml = self.entry().kind == EntryKind::Toml;
        if search::is_search(self.script) {
            let ends_in_words = words::NO_MATCH
                .find(command)
                .is_some_and(|it| it.end() == command.len());
            let is_contradicted = if self.criterion.is_said_to_pass || is_toml {
                ends_in_words || results.iter().any(|text| words::NO_MATCH.is_in(text))
            } else {
                let is_absence = |text: &&str| words::ABSENCE.is_in(text);
                ends_in_words || results.iter().chain(&others).any(is_absence)
            };
            if is_contradicted {
                let bare = words::NO_MATCH.replace_all(command, "");
                let negated =
                    self.plan_files
                        .negated(if ends_in_words { bare.trim() } else { command });
                return Err(Fault::new(
                    "a search passes only when it finds something, and the words near it speak of finding nothing",
                    format!("if it must find nothing, write `{negated}`; if something, {CONFIRM}"),
                ));
            }
        }
        if self.criterion.is_said_to_pass || is_toml {
            return Ok(());
        }
        if results.iter().any(|text| words::MUST_FAIL.is_in(text)) {
            return Err(Fault::new(
                "this passes only when it exits 0, and the words near it say that it should not",
                format!(
                    "for exit 1, write `! {command}`; for another code, `s=0; {command} || s=$?; test $s = 2`"
                ),
            ));
        }
        let expects_output =
            |text: &&str| words::EXPECTATION.is_in(text) || words::NO_MATCH.is_in(text);
        if only_prints(self.script) && results.iter().any(expects_output) {
            return Err(Fault::new(
                "this command only prints, so its exit code cannot tell whether the words near it hold",
                format!("compare its output, as in `test \"$({command})\" = EXPECTED`"),
            ));
        }
        Ok(())
    }
}

fn only_prints(script: &Script<'_>) -> bool {
    let last = script.top_level().last().and_then(|it| it.commands.last());
    last.is_some_and(|command| {
        let judges =
            |word: &&str| is_one_of(word, "--exit-code --quiet --check --error-unmatch -exec");
        words::ONLY_PRINTS.is_in(&command.words.join(" ")) && !command.words.iter().any(judges)
    })
}

/// Like "Log messages keep their wording", which no shell could run.
fn is_sentence(line: &str) -> bool {
    let words: Vec<_> = line
        .trim_end_matches(['.', '。'])
        .split_whitespace()
        .collect();
    let is_word = |word: &&str| {
        word.chars()
            .all(|c| c.is_alphabetic() || ",，'".contains(c))
    };
    line.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase())
        && words.iter().take(3).all(is_word)
        && (words.len() >= 3 || !line.is_ascii())
        && !line.starts_with("R CMD ")
}

/// Looks for a command in a criterion that will not be run. `run` holds those that will.
pub fn check_prose(
    entry: &Entry,
    run: &[At<Template>],
    plan_files: &PlanFiles,
    problems: &mut Problems,
) {
    if matches!(entry.kind, EntryKind::Code { .. }) {
        return;
    }
    let text = undecorated(&entry.text);
    let (spans, words) = split_code(&text);
    let starts_with_code = code_span(text.trim_start()).is_some();
    let is_unrun = |code: &str| !is_run(code, run) && may_be_command(code);
    let Some(command) = spans.iter().copied().find(|code| is_unrun(code)) else {
        let is_named_test = starts_with_code
            && words::ONLY_RUN_IT.is_in(&words)
            && !spans.iter().any(|code| is_run(code, run));
        if is_named_test
            || spans.is_empty()
                && words::PROGRAMS.is_in(&text)
                && text.starts_with(char::is_lowercase)
        {
            let hint = "to run a check, give its whole command an entry of its own, in backticks";
            problems.warn(&entry.place, "this is prose, and will not be run", hint);
        }
        return;
    };
    let message =
        format!("`{command}` will not be run, because its entry holds more than the command");
    let is_known = |code: &&str| words::PROGRAMS.is_in(code);
    if words::ONLY_RUN_IT.is_in(&words) && spans.iter().all(|code| may_be_command(code)) {
        let hint = format!(
            "write one entry for each command: \"`{}`\"",
            spans.join("`\", \"`")
        );
        return problems.add_fixable(&entry.place, message, hint, one_entry_each(entry, &spans));
    }
    let script = shell::parse(command).unwrap_or_default();
    if search::is_search(&script) && !command.starts_with('!') && words::ABSENCE.is_in(&words) {
        let negated = plan_files.negated(command);
        let other_words = words::NO_MATCH.replace_all(&words, "");
        let mut other_words = other_words.split(|c: char| !c.is_alphanumeric());
        let is_certain = spans.len() == 1
            && negated == format!("! {command}")
            && words::NO_MATCH.is_in(&words)
            && other_words.all(|word| ["", "should", "must"].contains(&word));
        let fix = one_entry_each(entry, &[&negated]).filter(|_| is_certain);
        let hint = format!("if it must find nothing, write \"`{negated}`\" alone");
        return problems.add_fixable(&entry.place, message, hint, fix);
    }
    let rewrite = if only_prints(&script) {
        format!("it only prints, so compare its output: \"`test \"$({command})\" = EXPECTED`\"")
    } else if words::MUST_FAIL.is_in(&words) {
        format!("to require exit 1, write \"`! {command}`\" alone")
    } else {
        format!(
            "to require exit 0, write \"`{command}`\" alone, with any words in a bullet under it"
        )
    };
    let speaks_of_a_result = words::RESULT.is_in(&words);
    let follows_a_label = words.trim_end_matches([' ', '.']).ends_with([':', '：'])
        && text.trim_end_matches('.').ends_with('`');
    let leads = starts_with_code && spans.first().is_some_and(|first| may_be_command(first));
    let may_be_a_name = !command.contains([' ', '/'])
        && !is_known(&command)
        && words::DESCRIBES.is_in(&words)
        && !speaks_of_a_result;
    if leads && !may_be_a_name {
        let hint = format!("{rewrite}; to leave it to the reviewer, start the entry with a word");
        let only_passes = spans.len() == 1
            && words::STARTS_WITH_A_PASS.is_in(&words)
            && !words::CONDITION.is_in(&words)
            && !only_prints(&script);
        let fix = with_a_note(entry, command, &words).filter(|_| only_passes);
        problems.add_fixable(&entry.place, message, hint, fix);
    } else if follows_a_label && is_known(&command) {
        problems.add(&entry.place, message, rewrite);
    } else if leads
        || spans.iter().any(|code| is_unrun(code) && is_known(code))
        || command.contains(' ') && speaks_of_a_result
    {
        problems.warn(&entry.place, message, rewrite);
    }
}

fn may_be_command(code: &str) -> bool {
    let starts_like_one = code.starts_with(|c: char| c.is_ascii_lowercase() || "!.$([".contains(c))
        || code
            .split_once('=')
            .is_some_and(|(name, rest)| !name.contains(' ') && rest.contains(' '));
    // `Rscript check.R`, but not `Hello world`.
    let has_arguments = code
        .split_once(' ')
        .is_some_and(|(_, rest)| rest.contains(['-', '/', '.']) || rest.starts_with("CMD "));
    words::PROGRAMS.is_in(code) || (starts_like_one || has_arguments) && !words::A_NAME.is_in(code)
}

fn is_run(code: &str, run: &[At<Template>]) -> bool {
    run.iter()
        .any(|command| command.value.as_str().lines().any(|line| line == code))
}

fn one_entry_each(entry: &Entry, commands: &[&str]) -> Option<Fix> {
    let separator = match (commands, &entry.kind) {
        ([_], _) => String::new(),
        (_, EntryKind::Item) => format!("`\n{}`", entry.margin()?),
        _ => return None,
    };
    let has_backticks = commands.iter().any(|command| command.contains('`'));
    entry
        .rewrite(&format!("`{}`", commands.join(&separator)))
        .filter(|_| !has_backticks)
}

/// The command alone, and its words in a bullet under it.
fn with_a_note(entry: &Entry, command: &str, words: &str) -> Option<Fix> {
    let margin = entry.margin()?;
    let indent = &margin[..margin.len() - margin.trim_start().len()];
    let lines = format!("`{command}` passes\n{indent}    - It {}", words.trim());
    entry
        .rewrite(&lines)
        .filter(|_| entry.kind == EntryKind::Item && !command.contains('`'))
}

/// Looks for commands in a section that is not read as a field.
pub fn check_other_section(section: &Section, run: &[At<Template>], problems: &mut Problems) {
    let is_for_checks =
        section.field == Some(Field::Acceptance) || words::CHECKS.is_in(&section.title);
    let mut title_words = section.title.split(' ');
    if !is_for_checks && title_words.any(|word| is_one_of(word, ASIDES)) {
        return;
    }
    let first_command = |entry: &Entry| {
        let is_shell =
            matches!(&entry.kind, EntryKind::Code { language, .. } if !language.is_empty());
        let mut found: Vec<_> = commands::read(entry)
            .into_iter()
            .map(|it| it.command)
            .collect();
        if found.is_empty() && is_for_checks && !matches!(entry.kind, EntryKind::Code { .. }) {
            found = split_code(&entry.text)
                .0
                .into_iter()
                .map(str::to_owned)
                .collect();
        }
        found.retain(|it| (is_shell || words::PROGRAMS.is_in(it)) && !is_run(it, run));
        found.into_iter().next()
    };
    let Some(command) = section.entries.iter().find_map(first_command) else {
        return;
    };
    let message =
        format!("`{command}` will not be run, because it is not under Acceptance Criteria");
    let hint = "to run it, move it there, or call this section \"Acceptance Criteria\" too; \
                if it is no check, call the section \"Notes\"";
    if is_for_checks {
        let fix = section.field.and_then(|field| section.rename(field));
        problems.add_fixable(&section.place, message, hint, fix);
    } else {
        problems.warn(&section.place, message, hint);
    }
}
