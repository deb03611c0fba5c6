//! What `check --baseline` found.

use std::fmt::Write;
use std::time::Duration;

use super::color::Tone;
use super::figures::duration;
use crate::model::text::{count, excerpt, one_line, some_of};
use crate::model::{Baseline, CommandFailure, millis};

/// A last gate that takes longer than this is worth a word.
const LONG_GATE: Duration = Duration::from_secs(300);

pub fn baseline(found: &Baseline) -> String {
    let total: Duration = found.times.iter().map(|(_, time)| *time).sum();
    let mut text = format!(
        "{} {} of {} took {} before any work.\n",
        Tone::Strong.paint("Baseline:"),
        count(found.times.len(), "distinct command"),
        count(found.units, "unit"),
        rounded(found.elapsed)
    );
    failures(
        &mut text,
        "These fail on the base, so a run would not start:",
        &found.project,
    );
    failures(&mut text, "These cannot run at all:", &found.unrunnable);
    if !found.vacuous.is_empty() {
        let heading = Tone::Warning
            .paint("These already pass in full, so their commands cannot tell done from not done:");
        let _ = writeln!(text, "\n{heading}\n  {}", some_of(&found.vacuous, 40));
    }
    text += if found.times.is_empty() {
        ""
    } else {
        "\nSlowest:\n"
    };
    for (command, time) in found.times.iter().take(5) {
        let _ = writeln!(
            text,
            "  {:>8}  {}",
            rounded(*time),
            one_line(command.as_str(), 100)
        );
    }
    let slowest = found
        .times
        .first()
        .map_or(Duration::ZERO, |(_, time)| *time);
    let gate = (total / u32::try_from(found.lanes.max(1)).unwrap_or(u32::MAX)).max(slowest);
    if gate > LONG_GATE && gate > slowest * 2 {
        let _ = writeln!(
            text,
            "\n{} A gate reruns each merged unit's commands that read a changed file, which for all of them takes about {}. \
             One command for the whole project, in place of one for each item, runs once.",
            Tone::Warning.paint("Slow gates."),
            rounded(gate)
        );
    }
    text
}

fn failures(text: &mut String, heading: &str, failed: &[CommandFailure]) {
    if !failed.is_empty() {
        let _ = writeln!(text, "\n{}", Tone::Bad.paint(heading));
    }
    for failure in failed.iter().take(10) {
        let _ = writeln!(text, "  {failure}");
        text.extend(
            excerpt(&failure.output, 600)
                .lines()
                .map(|line| format!("    {line}\n")),
        );
    }
    if failed.len() > 10 {
        let _ = writeln!(text, "  and {} more", failed.len() - 10);
    }
}

fn rounded(time: Duration) -> String {
    duration(millis(time))
}
