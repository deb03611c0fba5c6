//! Decides which lines open the five fields, and what belongs to each.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Block, Kind};
use super::criteria::names_checks;
use super::label::{self, Label, Style};
use crate::plan::contract::terms::Field;
use crate::plan::problem::Problems;
use crate::plan::source::{Place, Source};

pub struct Part {
    pub field: Field,
    /// Of its heading or label.
    pub span: Range<usize>,
    pub blocks: Vec<Block>,
}

pub fn is_contract(blocks: &[Block]) -> bool {
    let labels: Vec<_> = blocks.iter().filter_map(label::of).collect();
    Field::ALL
        .iter()
        .filter(|&&field| labels.iter().any(|label| label.field == field))
        .count()
        >= 3
}

/// Nothing if the file holds several contracts.
pub fn parts(
    blocks: Vec<Block>,
    source: &Arc<Source>,
    problems: &mut Problems,
) -> Option<Vec<Part>> {
    let mut labels: Vec<_> = blocks.iter().map(label::of).collect();
    let repeated = repeats(&labels);
    keep_best(&blocks, &mut labels);
    // A second Goal, or a second round of most fields in any style.
    let second_goal = repeats(&labels)
        .into_iter()
        .find(|&(field, _)| field == Field::Goal);
    let both_again = repeats(&labels)
        .iter()
        .filter(|(field, _)| [Field::Outputs, Field::Acceptance].contains(field))
        .count()
        == 2;
    let all_again = repeated
        .iter()
        .any(|&(field, _)| field == Field::Acceptance)
        && repeated.len() >= 4;
    if let Some(&(_, at)) = second_goal
        .as_ref()
        .or(repeated.first().filter(|_| both_again || all_again))
    {
        return refuse_second(&source.at(blocks[at].span.clone()), problems);
    }

    let mut parts: Vec<Part> = Vec::new();
    // The level of the open field's heading; a label has none.
    let mut open: Option<Option<usize>> = None;
    for (block, label) in blocks.into_iter().zip(labels) {
        let level = if let Kind::Heading(level) = block.kind {
            Some(level)
        } else {
            None
        };
        if let Some(Label { field, rest, .. }) = label {
            let line = |text: &str| Block {
                kind: Kind::Paragraph,
                text: text.trim().trim_start_matches("- ").to_owned(),
                ..block.clone()
            };
            let blocks = rest
                .split("<br>")
                .map(line)
                .filter(|line| !line.text.is_empty())
                .collect();
            parts.push(Part {
                field,
                span: block.span,
                blocks,
            });
            open = Some(level);
        } else if let Some((part, own_level)) = parts.last_mut().zip(open) {
            let outranks = level.is_some_and(|level| own_level.is_none_or(|own| level <= own));
            // Under Forbidden Zones, "Examples:" lists more zones. Under Acceptance, "Step 2" has more checks.
            let lower = block.text.to_lowercase();
            let stays = match part.field {
                Field::Forbidden => !lower.contains("note"),
                Field::Acceptance => {
                    !lower.contains("note") && (lower.contains("step") || names_checks(&lower))
                }
                _ => false,
            };
            if outranks
                || label::is_aside(
                    &block,
                    own_level.is_none() && block.indent == 0 && block.kind != Kind::Bullet,
                ) && !stays
            {
                open = None;
            } else if block.kind != Kind::Rule || part.field == Field::Acceptance {
                part.blocks.push(block);
            }
        }
    }
    Some(parts)
}

pub fn refuse_second<T>(place: &Place, problems: &mut Problems) -> Option<T> {
    problems.add(
        place,
        "a second contract starts here",
        "give each contract a file of its own",
    );
    None
}

/// Where a field first comes up again after another.
fn repeats(labels: &[Option<Label>]) -> Vec<(Field, usize)> {
    let (mut seen, mut repeats) = (Vec::new(), Vec::new());
    for (at, field) in labels
        .iter()
        .enumerate()
        .filter_map(|(at, label)| Some((at, label.as_ref()?.field)))
    {
        if !seen.contains(&field) {
            seen.push(field);
        } else if labels[..at]
            .iter()
            .flatten()
            .next_back()
            .is_some_and(|before| before.field != field)
            && !repeats.iter().any(|&(known, _)| known == field)
        {
            repeats.push((field, at));
        }
    }
    repeats
}

/// "Output: the totals" in a criterion, or a title "Input validation", gives way to a plainer name of the field.
fn keep_best(blocks: &[Block], labels: &mut [Option<Label>]) {
    let level = |block: &Block| {
        if let Kind::Heading(level) = block.kind {
            level
        } else {
            block.indent + 100
        }
    };
    let levels: Vec<_> = blocks
        .iter()
        .zip(&*labels)
        .filter(|(_, label)| label.as_ref().is_some_and(|label| label.is_exact))
        .map(|(block, _)| level(block))
        .collect();
    let mut sorted = levels;
    sorted.sort_unstable();
    let usual = sorted
        .chunk_by(|a, b| a == b)
        .rev()
        .max_by_key(|run| run.len().min(Field::ALL.len()))
        .map(|run| run[0]);
    let rank =
        |block: &Block, label: &Label| (Some(level(block)) == usual, label.style, label.is_exact);
    let best = Field::ALL.map(|field| {
        let ranks = blocks.iter().zip(&*labels).filter_map(|(block, label)| {
            Some(rank(
                block,
                label.as_ref().filter(|label| label.field == field)?,
            ))
        });
        ranks.max()
    });
    for (block, label) in blocks.iter().zip(labels) {
        // No zone and no check is dropped for the style of its heading.
        label.take_if(|label| {
            let always = label.field == Field::Forbidden
                && (label.is_exact || label.style == Style::Heading)
                || label.field == Field::Acceptance
                    && label.style == Style::Heading
                    && level(block) > 1;
            !always && Some(rank(block, label)) < best[label.field as usize]
        });
    }
}
