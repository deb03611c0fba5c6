//! Splits a contract's lines into its five fields and its other sections.

use std::ops::Range;

use super::blocks::{Block, Kind};
use super::label::{self, Label, Naming, Style, Title};
use crate::plan::contract::Field;

#[derive(Default)]
pub struct Part {
    pub field: Option<Field>,
    pub is_synonym: bool,
    pub title: String,
    /// Of its heading or label.
    pub span: Range<usize>,
    pub blocks: Vec<Block>,
    /// The level of its heading. A label has none.
    level: Option<usize>,
}

/// Where a second contract starts.
pub struct SecondContract(pub Range<usize>);

pub fn is_contract(blocks: &[Block]) -> bool {
    let labels: Vec<_> = blocks.iter().filter_map(label::of).collect();
    let is_there = |field: &&Field| labels.iter().any(|label| label.field == **field);
    Field::ALL.iter().filter(is_there).count() >= 3
}

pub fn parts(blocks: Vec<Block>) -> Result<Vec<Part>, SecondContract> {
    let mut labels: Vec<_> = blocks.iter().map(label::of).collect();
    let in_any_style = repeats(&labels);
    drop_weaker_labels(&blocks, &mut labels);
    let repeated = repeats(&labels);
    let has = |repeats: &[(Field, usize)], field| repeats.iter().any(|it| it.0 == field);
    let starts_again = has(&repeated, Field::Goal)
        || has(&repeated, Field::Outputs) && has(&repeated, Field::Acceptance)
        || has(&in_any_style, Field::Acceptance) && in_any_style.len() >= 4;
    if starts_again && let Some(&(_, at)) = in_any_style.first().or(repeated.first()) {
        return Err(SecondContract(blocks[at].span.clone()));
    }

    let mut parts = Vec::new();
    let mut open = Part::default();
    for (block, label) in blocks.into_iter().zip(labels) {
        let label = label
            .filter(|label| label.naming != Naming::Synonym || !open.holds_synonym(label, &block));
        let next = match label {
            Some(label) => Part {
                field: Some(label.field),
                is_synonym: label.naming == Naming::Synonym,
                ..Part::new(label.title, &block)
            },
            None => match label::title(&block) {
                Some(title) if open.ends_at(&block, &title) => Part::new(title, &block),
                _ => {
                    open.blocks.push(block);
                    continue;
                }
            },
        };
        parts.push(std::mem::replace(&mut open, next));
    }
    parts.push(open);
    Ok(parts)
}

impl Part {
    fn new(title: Title, block: &Block) -> Self {
        let line = |text: &str| Block {
            kind: Kind::Paragraph,
            text: text.trim().trim_start_matches("- ").to_owned(),
            ..block.clone()
        };
        let lines = title.rest.split("<br>").map(line);
        Self {
            title: title.name,
            span: block.span.clone(),
            blocks: lines.filter(|line| !line.text.is_empty()).collect(),
            level: block.level(),
            ..Self::default()
        }
    }

    fn is_outranked_by(&self, block: &Block) -> bool {
        block
            .level()
            .is_some_and(|level| self.level.is_none_or(|own| level <= own))
    }

    /// Whether a synonym is only a subtitle here, like "### Verification" under "## Acceptance".
    fn holds_synonym(&self, label: &Label, block: &Block) -> bool {
        let is_a_list = self.field.is_some_and(|field| field != Field::Goal);
        let is_nested = self.level.is_some() && !self.is_outranked_by(block);
        let is_list_item = block.kind == Kind::Bullet && self.level.is_some();
        is_a_list && is_nested || is_list_item || label.title.style == Style::Listed
    }

    fn ends_at(&self, block: &Block, title: &Title) -> bool {
        if self.is_outranked_by(block) || self.field.is_none() && block.level().is_some() {
            return true;
        }
        // "**Read first:** …" is often one of several labels at the top of a file.
        if self.field == Some(Field::Inputs)
            && self.is_synonym
            && self.level.is_none()
            && title.style == Style::Bold
        {
            return true;
        }
        // Under Forbidden Zones, "Examples:" lists more zones. Under Acceptance, "Step 2" has more checks.
        let name = title.name.to_lowercase();
        let goes_on = match self.field {
            Some(Field::Forbidden | Field::Acceptance) => !name.contains("note"),
            _ => false,
        };
        let is_among_labels =
            self.level.is_none() && block.indent == 0 && block.kind != Kind::Bullet;
        let is_alone =
            title.style == Style::Heading || title.style != Style::Listed && title.rest.is_empty();
        let is_subtitle = goes_on
            && (self.field == Some(Field::Forbidden)
                || name.contains("step")
                || name.contains("check"));
        title.is_aside() && (is_among_labels || is_alone) && !is_subtitle
    }
}

/// Where each field first comes up again after another field.
fn repeats(labels: &[Option<Label>]) -> Vec<(Field, usize)> {
    let mut seen = Vec::new();
    let mut repeats: Vec<(Field, usize)> = Vec::new();
    for (at, label) in labels.iter().enumerate() {
        let Some(label) = label.as_ref().filter(|it| it.naming != Naming::Synonym) else {
            continue;
        };
        let is_repeat = seen.contains(&label.field) && seen.last() != Some(&label.field);
        if is_repeat && repeats.iter().all(|it| it.0 != label.field) {
            repeats.push((label.field, at));
        }
        seen.push(label.field);
    }
    repeats
}

/// "Output: the totals" in a criterion, or a title "Input validation", gives way to a plainer name of the field.
fn drop_weaker_labels(blocks: &[Block], labels: &mut [Option<Label>]) {
    let depth = |block: &Block| block.level().unwrap_or(block.indent + 100);
    let labelled = || {
        blocks
            .iter()
            .zip(&*labels)
            .filter_map(|(block, label)| Some((block, label.as_ref()?)))
    };
    let exact = labelled().filter(|(_, label)| label.naming != Naming::WithMoreWords);
    let mut depths: Vec<_> = exact.map(|(block, _)| depth(block)).collect();
    depths.sort_unstable();
    let runs = depths.chunk_by(|a, b| a == b).rev();
    let usual = runs
        .max_by_key(|run| run.len().min(Field::ALL.len()))
        .map(|run| run[0]);
    let rank = |block: &Block, label: &Label| {
        (
            Some(depth(block)) == usual,
            label.title.style,
            label.naming != Naming::WithMoreWords,
        )
    };
    let best = Field::ALL.map(|field| {
        let own =
            labelled().filter(|(_, label)| label.field == field && label.naming != Naming::Synonym);
        own.map(|(block, label)| rank(block, label)).max()
    });
    for (block, label) in blocks.iter().zip(labels) {
        label.take_if(|label| {
            // No zone and no check is dropped for the style of its heading.
            let is_heading = label.title.style == Style::Heading;
            let is_always_kept = match label.field {
                Field::Forbidden => is_heading || label.naming != Naming::WithMoreWords,
                Field::Acceptance => is_heading && depth(block) > 1,
                _ => false,
            };
            !is_always_kept && Some(rank(block, label)) < best[label.field as usize]
        });
    }
}
