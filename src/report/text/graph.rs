//! A plan's graph as a picture, in Graphviz's or Mermaid's language.

use indexmap::{IndexMap, IndexSet};

use crate::model::text::{count, one_line};
use crate::plan::Plan;

/// A `for_each` with more units is drawn as one box.
const MOST_DRAWN: usize = 25;

pub fn dot(plan: &Plan) -> String {
    // Graphviz reads HTML entities even in a quoted label.
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        )
    };
    let Picture { boxes, arrows } = Picture::of(plan);
    let boxes = boxes
        .iter()
        .enumerate()
        .map(|(at, label)| format!("  n{at} [label={}];\n", quoted(label)));
    let arrows = arrows
        .iter()
        .map(|((first, then), Arrow { label, blocks })| {
            format!(
                "  n{first} -> n{then} [label={}{}];\n",
                quoted(label),
                if *blocks { "" } else { ", style=dashed" }
            )
        });
    let lines: String = boxes.chain(arrows).collect();
    format!(
        "digraph {} {{\n  rankdir=LR;\n  node [shape=box];\n{lines}}}\n",
        quoted(plan.settings.name.as_str())
    )
}

pub fn mermaid(plan: &Plan) -> String {
    let plain = |c: char| {
        if c.is_alphanumeric() || " -./,()".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let quoted = |text: &str| format!("\"{}\"", text.chars().map(plain).collect::<String>());
    let Picture { boxes, arrows } = Picture::of(plan);
    let boxes = boxes
        .iter()
        .enumerate()
        .map(|(at, label)| format!("  n{at}[{}]\n", quoted(label)));
    let arrows = arrows
        .iter()
        .map(|((first, then), Arrow { label, blocks })| {
            format!(
                "  n{first} {}|{}| n{then}\n",
                if *blocks { "-->" } else { "-.->" },
                quoted(label)
            )
        });
    std::iter::once("flowchart LR\n".to_owned())
        .chain(boxes)
        .chain(arrows)
        .collect()
}

struct Picture {
    boxes: IndexSet<String>,
    arrows: IndexMap<(usize, usize), Arrow>,
}

struct Arrow {
    label: String,
    blocks: bool,
}

impl Picture {
    fn of(plan: &Plan) -> Self {
        let mut sizes = IndexMap::new();
        plan.units
            .iter()
            .for_each(|unit| *sizes.entry(&unit.contract).or_insert(0) += 1);
        let label = |node: usize| {
            let contract = plan
                .graph
                .whole(node)
                .or(plan.units.get(node).map(|unit| &unit.contract));
            match contract.map(|contract| (contract, sizes.get(contract).copied().unwrap_or(0))) {
                Some((contract, size)) if size > MOST_DRAWN || node >= plan.units.len() => {
                    format!("{contract} ({})", count(size, "unit"))
                }
                _ => plan.label(node).into_owned(),
            }
        };
        let nodes = || (0..plan.units.len()).chain(plan.graph.shown_groups());
        let boxes: IndexSet<_> = nodes().map(label).collect();
        let position = |node| boxes.get_index_of(&label(node)).unwrap_or_default();
        let mut arrows = IndexMap::new();
        for then in nodes() {
            for (first, reason) in plan.graph.before(then) {
                let ends = (position(first), position(then));
                if ends.0 != ends.1 {
                    arrows.entry(ends).or_insert_with(|| Arrow {
                        label: one_line(&reason.to_string(), 60),
                        blocks: reason.blocks(),
                    });
                }
            }
        }
        Self { boxes, arrows }
    }
}
