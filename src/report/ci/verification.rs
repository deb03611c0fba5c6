//! What `verify` found: for a terminal, a CI system and GitHub Actions.

use std::fmt::Write;

use crate::model::text::{count, excerpt, one_line, printable, some_of};
use crate::model::{Subject, Verification};
use crate::report::text::color::Tone;
use crate::report::{Case, CaseResult, code_block, code_span, junit, markdown_text};

/// Past this, the rest are only counted. JSON and JUnit have them all.
const MOST_SHOWN: usize = 30;
/// For each of those. GitHub drops a step summary above 1 MiB.
const MOST_BYTES_IN_SUMMARY: usize = 8 << 10;

pub fn verification(found: &Verification) -> String {
    let Verification {
        plan,
        revision,
        commit,
        ..
    } = found;
    let mut text = format!(
        "Verifying {} ({}) against the plan {plan}.\n",
        one_line(revision, 200),
        commit.short()
    );
    for subject in broken(found).take(MOST_SHOWN) {
        let _ = writeln!(
            text,
            "\n{} {}: {}",
            Tone::Bad.paint("FAILED"),
            subject.name(),
            headline(subject)
        );
        text.extend(details(subject).lines().map(|line| format!("  | {line}\n")));
    }
    text.push('\n');
    text.extend(
        caveats(found)
            .iter()
            .map(|caveat| format!("{} {caveat}\n", Tone::Warning.paint("note:"))),
    );
    text + &if found.holds() { Tone::Good } else { Tone::Bad }.paint(verdict(found))
}

pub fn verification_json(found: &Verification) -> String {
    let mut json = serde_json::json!(found);
    (json["version"], json["holds"]) = (1.into(), found.holds().into());
    format!("{json}\n")
}

pub fn verification_junit(found: &Verification) -> String {
    let case = |name: &str, seconds, result| Case {
        name: name.to_owned(),
        class: found.plan.to_string(),
        seconds,
        result,
    };
    let subjects = found.subjects.iter().map(|subject| {
        let result = match () {
            () if !subject.holds() => CaseResult::Failed {
                message: headline(subject),
                details: details(subject),
            },
            () if subject.superseded => CaseResult::Skipped("superseded".to_owned()),
            () => CaseResult::Passed,
        };
        case(subject.name(), subject.seconds, result)
    });
    let failed = |error: &String| CaseResult::Failed {
        message: one_line(error, 200),
        details: error.clone(),
    };
    junit(
        found.plan.as_str(),
        found
            .error
            .iter()
            .map(|error| case("the plan", 0.0, failed(error)))
            .chain(subjects),
    )
}

/// Workflow commands that show up on a pull request.
pub fn github_annotations(found: &Verification) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let errors = broken(found).take(MOST_SHOWN).map(|subject| {
        let file = subject
            .violations
            .first()
            .map(|violation| format!("file={},", property(&violation.path.to_string())));
        let message = data(&format!("{}\n{}", headline(subject), details(subject)));
        format!(
            "::error {}title={}::{message}\n",
            file.unwrap_or_default(),
            property(subject.name())
        )
    });
    let unverified = found
        .error
        .iter()
        .map(|error| format!("::error title=fanout verify::{}\n", data(error)));
    let warnings = caveats(found)
        .into_iter()
        .map(|caveat| format!("::warning title=fanout verify::{}\n", data(&caveat)));
    errors.chain(unverified).chain(warnings).collect()
}

pub fn verification_markdown(found: &Verification) -> String {
    let plan = code_span(found.plan.as_str());
    let commit = found.commit.short();
    let mut text = format!(
        "## fanout verify: {plan} at {commit}\n\n{}\n\n",
        markdown_text(&verdict(found))
    );
    text.extend(
        caveats(found)
            .iter()
            .map(|caveat| format!("- {}\n", markdown_text(caveat))),
    );
    for subject in broken(found).take(MOST_SHOWN) {
        let name = code_span(subject.name());
        let headline = markdown_text(&headline(subject));
        let _ = writeln!(
            text,
            "\n### {name}\n\n{headline}\n\n{}",
            code_block(&excerpt(&details(subject), MOST_BYTES_IN_SUMMARY))
        );
    }
    text
}

fn broken(found: &Verification) -> impl Iterator<Item = &Subject> {
    found.subjects.iter().filter(|subject| !subject.holds())
}

fn verdict(found: &Verification) -> String {
    let units = || {
        found
            .subjects
            .iter()
            .filter(|subject| subject.unit.is_some())
    };
    let audited = count(units().filter(|unit| unit.audited).count(), "commit");
    let done = format!(
        "{}, {} run, {audited} audited",
        count(units().count(), "unit"),
        count(found.commands, "command")
    );
    match (&found.error, broken(found).count()) {
        (Some(error), _) => format!("Not verified: {}", printable(error)),
        (None, 0) => format!("Everything holds: {done}."),
        (None, failed) => format!("{failed} failed: {done}."),
    }
}

fn headline(subject: &Subject) -> String {
    match subject.failures.first() {
        Some(failed) => failed.to_string(),
        None => format!(
            "its commit goes beyond its contract: {}",
            some_of(&subject.violations, 3)
        ),
    }
}

fn details(subject: &Subject) -> String {
    let mut text = String::new();
    match (&subject.broken_by, &subject.commit) {
        (Some(culprit), _) => {
            text += &format!(
                "First broken by {}: {}\n",
                culprit.commit.short(),
                culprit.subject
            )
        }
        (None, None) if subject.unit.is_some() => {
            text += "The history has no commit for it; --merged-only leaves such units out.\n"
        }
        _ => {}
    }
    text.extend(
        subject
            .violations
            .iter()
            .map(|violation| format!("{violation}\n")),
    );
    if let Some(commit) = subject
        .commit
        .as_ref()
        .filter(|_| !subject.violations.is_empty() && !subject.contract_changed)
    {
        let commit = commit.short();
        let _ = writeln!(
            text,
            "Either {commit} was amended, or it is a squash merge that kept the unit's message. If these changes \
             are meant,\nrecord the unit anew: git commit --allow-empty --only -C {commit}"
        );
    }
    for failed in &subject.failures {
        let _ = writeln!(text, "$ {}\n{}", failed.command, failed.output.trim_end());
        text.extend(failed.hint.iter().map(|hint| format!("{hint}\n")));
    }
    printable(text.trim_end())
}

/// What was not checked, or deserves a look.
fn caveats(found: &Verification) -> Vec<String> {
    let about = |what: &str, applies: fn(&Subject) -> bool| {
        let units: Vec<_> = found
            .subjects
            .iter()
            .filter(|subject| applies(subject))
            .filter_map(|subject| subject.unit.as_ref())
            .collect();
        (!units.is_empty()).then(|| format!("{what}: {}", some_of(units, 8)))
    };
    let flaky = found.flaky.iter().map(|command| {
        format!(
            "flaky: `{}` failed, then passed",
            one_line(command.as_str(), 160)
        )
    });
    let notes = [
        found.missing_held_out.as_ref().map(|folder| {
            format!("left out the held-out checks, because {} is not here", one_line(folder, 300))
        }),
        about("the contract's text has changed since it merged", |unit| unit.contract_changed).map(|note| {
            note + ". `fanout rerun` does a unit as it now reads, and a new plan needs a `name` of its own"
        }),
        about(
            "could not audit Outputs and Forbidden Zones, for lack of a commit of its own (unchanged, squashed, shallow or never merged)",
            |unit| !unit.audited,
        ),
        (!found.reverted.is_empty()).then(|| format!("reverted, so left out: {}", some_of(&found.reverted, 8))),
        (found.shallow && !found.holds()).then(|| {
            "this clone is shallow, and may lack the commits that say what is merged or reverted: `git fetch --unshallow`".to_owned()
        }),
        about("superseded, so its commands did not run", |unit| unit.superseded),
        (!found.unmigrated.is_empty()).then(|| {
            let paths = count(found.unmigrated.len(), "path");
            format!("not migrated yet ({paths} that a `for_each` matches): {}", some_of(&found.unmigrated, MOST_SHOWN))
        }),
        (!found.unlocked.is_empty() && found.error.is_none())
            .then(|| format!("`for_each` also matches what the lock lacks: {}", some_of(&found.unlocked, 8))),
    ];
    notes.into_iter().flatten().chain(flaky).collect()
}
