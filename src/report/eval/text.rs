//! An eval in a terminal.

use unicode_width::UnicodeWidthStr;

use super::words;
use crate::model::evaluation::{Agenda, Evaluation, VariantAgenda};
use crate::model::text::{count, one_line, printable, some_of};
use crate::model::{Event, Record, StageEnded, StageResult, State};
use crate::report::line;
use crate::report::text::color::Tone;
use crate::report::text::figures::clock;
use crate::report::text::page::{page, section};

pub fn agenda(agenda: &Agenda) -> String {
    let Agenda {
        units, variants, ..
    } = agenda;
    let total = units.len() * variants.len() * agenda.trials_each as usize;
    let mut lines = vec![format!(
        "Evaluating {}: {} × {} × {} = {}. Nothing is merged.",
        agenda.plan,
        count(units.len(), "unit"),
        count(variants.len(), "variant"),
        count(agenda.trials_each as usize, "trial"),
        count(total, "trial"),
    )];
    let mut rows = vec![vec!["Units".to_owned(), some_of(units, 8)]];
    for variant in variants {
        rows.push(vec![
            format!("Variant {}", variant.name),
            differences(variant),
        ]);
    }
    let reviewers = match &agenda.reviewers[..] {
        [] => "none".to_owned(),
        names => some_of(names, 8),
    };
    rows.push(vec!["Reviewer".to_owned(), reviewers]);
    lines.extend(aligned(&rows).into_iter().map(|row| format!("  {row}")));
    if agenda.done > 0 {
        lines.push(format!(
            "An earlier eval has finished {} of them. --fresh runs those again.",
            agenda.done
        ));
    }
    let note = |text: &String| format!("{} {}", Tone::Warning.paint("note:"), one_line(text, 1000));
    lines.extend(agenda.notes.iter().map(note));
    lines.join("\n")
}

fn differences(variant: &VariantAgenda) -> String {
    let mut parts = vec![format!("worker {}", some_of(&variant.workers, 5))];
    parts.extend(variant.context.as_ref().map(|files| match &files[..] {
        [] => "no context".to_owned(),
        files => format!("context {}", some_of(files, 5)),
    }));
    let removed = variant.removed.iter().map(ToString::to_string);
    let hidden = variant.hidden.iter().map(|path| path.display().to_string());
    let absent: Vec<_> = removed.chain(hidden).collect();
    if !absent.is_empty() {
        parts.push(format!("without {}", some_of(absent, 8)));
    }
    if !variant.replaced.is_empty() {
        parts.push(format!("another {}", some_of(&variant.replaced, 5)));
    }
    printable(&parts.join("; "))
}

/// `trial` names the trial that the event is about. None for an event that is not worth a line.
pub fn progress_line(record: &Record, trial: Option<String>) -> Option<String> {
    let (tone, label, why) = match &record.event {
        Event::Note { .. } | Event::AgentPaused { .. } | Event::Flaky { .. } => {
            return line(record);
        }
        Event::Unit {
            state: State::Unchanged,
            ..
        } => (Tone::Good, "passed", String::new()),
        Event::Unit {
            state: State::Working,
            ..
        } => (Tone::Busy, "working", String::new()),
        Event::AttemptFailed { failure, .. } => (Tone::Bad, "failed", failure.to_string()),
        Event::StageEnded(StageEnded {
            result: StageResult::Void,
            reason: Some(reason),
            ..
        }) => (Tone::Warning, "stopped", reason.clone()),
        _ => return None,
    };
    let time = Tone::Quiet.paint(clock(record.at));
    let label = tone.paint(format_args!("{label:<9}"));
    let text = format!("{time} {label} {}  {}", trial?, one_line(&why, 400));
    Some(text.trim_end().to_owned())
}

pub fn results(evaluation: &Evaluation) -> String {
    let mut table = aligned(&words::table(evaluation));
    table[0] = Tone::Strong.paint(&table[0]);
    let sections = words::sections(evaluation).into_iter();
    let sections = sections
        .map(|(heading, sentences)| section(heading, sentences.iter().map(|it| format!("  {it}"))));
    let footnotes = words::footnotes(evaluation);
    let footnotes = footnotes.iter().map(|it| Tone::Quiet.paint(it)).collect();
    page([table].into_iter().chain(sections).chain([footnotes]))
}

fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max();
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let gap = widest(column).unwrap_or(0) - cell.width() + 2;
            line.extend([cell.as_str(), &" ".repeat(gap)]);
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
