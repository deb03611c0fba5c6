//! How a plan was read, for `fanout check`.

use super::color::Tone;
use crate::model::text::{count, one_line, printable, some_of};
use crate::plan::{Patterns, Plan, Reason, Unit, Zone};

/// Of a `for_each`'s further units and their edges.
const MOST_LISTED: usize = 8;

/// A `for_each` is shown by its first unit, unless `all` are asked for.
pub fn plan(plan: &Plan, all: bool) -> String {
    let families: Vec<_> = plan
        .units
        .chunk_by(|a, b| a.contract == b.contract)
        .collect();
    let mut text = Text(String::new());
    let mut first = 0;
    for family in &families {
        let shown = if all { family.len() } else { 1 };
        for at in first..first + shown {
            text.unit(plan, at, (family.len() > shown).then_some(family.len()));
        }
        text.others(plan, first, first + shown..first + family.len());
        text.0.push('\n');
        first += family.len();
    }
    for group in plan
        .graph
        .shown_groups()
        .filter(|&group| plan.graph.whole(group).is_none())
    {
        let members = plan
            .graph
            .before(group)
            .into_iter()
            .map(|(member, _)| plan.label(member));
        text.0 += &format!(
            "{} is {}\n\n",
            Tone::Strong.paint(plan.label(group)),
            some_of(members, MOST_LISTED)
        );
    }
    text.omitted_edges(plan, all);
    let path = plan.graph.critical_path();
    let mut names: Vec<_> = path.iter().map(|&unit| plan.label(unit)).collect();
    if names.len() > 2 * MOST_LISTED {
        names.splice(MOST_LISTED..names.len() - MOST_LISTED, ["…".into()]);
    }
    let settings = &plan.settings;
    settings
        .setup
        .iter()
        .for_each(|command| text.row("", "setup", command.as_str()));
    settings
        .checks
        .iter()
        .for_each(|command| text.row("", "check", command.as_str()));
    text.0 += &format!(
        "Critical path ({}): {}\n",
        count(path.len(), "unit"),
        names.join(" -> ")
    );
    let size = format!(
        "{}, {}",
        count(families.len(), "contract"),
        count(plan.units.len(), "unit")
    );
    text.0
        + &format!(
            "{} {size}, to land on {}.\n",
            Tone::Good.paint(format_args!("{} is valid:", settings.name)),
            settings.target
        )
}

struct Text(String);

impl Text {
    fn unit(&mut self, plan: &Plan, at: usize, one_of: Option<usize>) {
        let unit: &Unit = &plan.units[at];
        let note = one_of
            .map(|size| format!("  (the first of {size}; --all shows each)"))
            .unwrap_or_default();
        self.0 += &format!(
            "{}{}\n",
            Tone::Strong.paint(&unit.id),
            Tone::Quiet.paint(note)
        );
        self.row("  ", "goal", &one_line(&unit.goal, 200));
        self.list(
            "after",
            plan.graph
                .before(at)
                .into_iter()
                .map(|(first, reason)| edge(plan, first, reason)),
            MOST_LISTED * 5,
        );
        self.list(
            "input",
            unit.inputs.iter().map(ToString::to_string),
            usize::MAX,
        );
        let outputs = unit.outputs.iter().map(|output| {
            format!(
                "{output}{}",
                if output.must_change().is_some() && !unit.allow_no_change {
                    "  (must change)"
                } else {
                    ""
                }
            )
        });
        self.list("output", outputs, usize::MAX);
        self.list(
            "related",
            unit.related.iter().map(ToString::to_string),
            MOST_LISTED,
        );
        let shared = Vec::<String>::from(Patterns::clone(&unit.shared));
        self.list("shared", shared.into_iter(), usize::MAX);
        self.list(
            "context",
            unit.context.iter().map(|(path, _)| path.to_string()),
            usize::MAX,
        );
        self.list(
            "codemod",
            unit.codemod.iter().map(ToString::to_string),
            usize::MAX,
        );
        self.list("forbidden", unit.forbidden.iter().map(zone), usize::MAX);
        self.list(
            "command",
            unit.acceptance.iter().map(ToString::to_string),
            usize::MAX,
        );
        self.list(
            "prose",
            unit.prose()
                .map(|prose| format!("{}: {}", prose.field.heading(), one_line(&prose.text, 200))),
            usize::MAX,
        );
    }

    /// The `others` of a `for_each`, and those of their edges that its unit `first` lacks.
    fn others(&mut self, plan: &Plan, first: usize, others: std::ops::Range<usize>) {
        if others.is_empty() {
            return;
        }
        self.row(
            "  ",
            "also for",
            &some_of(
                plan.units[others.clone()]
                    .iter()
                    .filter_map(|unit| unit.group.clone().or(unit.item().map(ToString::to_string))),
                MOST_LISTED,
            ),
        );
        let common = plan.graph.before(first);
        let own = |unit: usize| {
            let edges = plan.graph.before(unit).into_iter();
            edges
                .filter(|(node, _)| {
                    common
                        .binary_search_by_key(node, |(known, _)| *known)
                        .is_err()
                })
                .map(move |(node, reason)| (unit, node, reason))
        };
        let lines = others.flat_map(own).map(|(unit, node, reason)| {
            format!("{} after {}", plan.label(unit), edge(plan, node, reason))
        });
        self.list("order", lines, MOST_LISTED);
    }

    fn omitted_edges(&mut self, plan: &Plan, all: bool) {
        let omitted = &plan.graph.omitted;
        if omitted.is_empty() {
            return;
        }
        self.0 += &format!("{}\n", Tone::Strong.paint("Edges left out"));
        let shown = if all {
            omitted.len()
        } else {
            omitted.len().min(MOST_LISTED * 5)
        };
        for (left_out, why) in &omitted[..shown] {
            let first = edge(plan, left_out.first, &left_out.reason);
            let line = format!("  {} after {first}: {why}", plan.label(left_out.then));
            self.0 += &format!("{}\n", printable(&line));
        }
        match omitted.len() - shown + plan.graph.more_omitted {
            0 => self.0.push('\n'),
            more => self.0 += &format!("  … and {more} more\n\n"),
        }
    }

    fn list(&mut self, label: &str, mut lines: impl Iterator<Item = String>, most: usize) {
        lines
            .by_ref()
            .take(most)
            .for_each(|line| self.row("  ", label, &line));
        match lines.count() {
            0 => {}
            more => self.row("  ", label, &format!("… and {more} more")),
        }
    }

    fn row(&mut self, indent: &str, label: &str, value: &str) {
        let value = printable(value).replace('\n', &format!("\n{indent}{:11}", ""));
        self.0 += &format!(
            "{indent}{} {value}\n",
            Tone::Quiet.paint(format_args!("{label:<10}"))
        );
    }
}

fn edge(plan: &Plan, first: usize, reason: &Reason) -> String {
    format!(
        "{}{}  ({reason})",
        if first < plan.units.len() {
            ""
        } else {
            "all of "
        },
        plan.label(first)
    )
}

fn zone(zone: &Zone) -> String {
    match zone.except.is_empty() {
        true => zone.pattern.to_string(),
        false => format!(
            "{}  (except {})",
            zone.pattern,
            some_of(&zone.except, usize::MAX)
        ),
    }
}
