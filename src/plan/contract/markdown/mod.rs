//! Reads a contract from Markdown, as people and models write it.

mod blocks;
mod entries;
mod front_matter;
mod label;
mod markers;
mod outline;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::text::{is_unwritten, says_none};
use super::{Body, Contract, Field, Options, Section, checked_id};
use crate::model::ContractId;
use crate::plan::config::settings::{Settings, slug};
use crate::plan::config::table::Reader;
use crate::plan::problem::Problems;
use crate::plan::source::{Place, Source};
use blocks::{Block, Kind};
use outline::SecondContract;

const MAX_LINES: usize = 5_000;

pub fn read(
    source: &Arc<Source>,
    path: &Path,
    settings: &Settings,
    problems: &mut Problems,
) -> Contract {
    let locate = |span| source.at(span);
    let mut reader = Reader::new(&locate, problems);
    let mut front = front_matter::read(source, &mut reader);
    let start = front.end;
    let id = match reader.text(front.keys.id.take()) {
        Some(id) => checked_id(id, reader.problems),
        None => {
            let stem = slug(&path.file_stem().unwrap_or_default().to_string_lossy());
            let id = if stem.is_empty() { "contract" } else { &stem };
            source.at(start..start).holding(ContractId::new(id))
        }
    };
    let options = Options::read(front.keys, settings, &mut reader);
    let mut body = Body {
        text: source.text[start..].trim_end().to_owned(),
        start,
        ..Body::default()
    };
    match sections(source, start, problems) {
        Some(sections) => body.sections = sections,
        None => body.unreadable = Field::ALL.to_vec(),
    }
    Contract {
        id,
        body,
        options,
        file: Some(path.to_owned()),
        ignored_keys: front.ignored,
    }
}

/// Whether a file that a glob found is a README or an unfilled template, and so no contract.
pub fn is_readme_or_template(path: &Path, contract: &Contract) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let body = &contract.body;
    match stem.to_lowercase().trim_matches('_') {
        "readme" => {
            let is_named = |it: &&Section| it.field.is_some() && !it.is_synonym;
            body.sections.iter().filter(is_named).count() < 3
        }
        "template" => {
            let mut goal = body
                .field(Field::Goal)
                .into_iter()
                .flat_map(|it| &it.entries);
            goal.all(|entry| is_unwritten(&entry.text))
        }
        _ => false,
    }
}

/// Nothing after an error.
fn sections(source: &Arc<Source>, start: usize, problems: &mut Problems) -> Option<Vec<Section>> {
    if source.text[start..].trim_end().lines().count() > MAX_LINES {
        problems.add(
            &source.at(start..start),
            format!("this contract is longer than the ceiling of {MAX_LINES} lines"),
            "move the rest to a file, and list that under Inputs",
        );
        return None;
    }
    let blocks = contract_blocks(source, start, problems)?;
    for (index, block) in blocks.iter().enumerate() {
        check_stray_key(block, blocks.get(index + 1), source, problems);
    }
    let parts = match outline::parts(blocks) {
        Ok(parts) => parts,
        Err(SecondContract(span)) => return refuse_second(&source.at(span), problems),
    };
    let section = |part: outline::Part| Section {
        field: part.field,
        is_synonym: part.is_synonym,
        title: part.title,
        place: source.at(part.span),
        entries: entries::read(part.field, part.blocks, source),
    };
    Some(parts.into_iter().map(section).collect())
}

fn refuse_second<T>(place: &Place, problems: &mut Problems) -> Option<T> {
    let hint = format!(
        "give each contract a file of its own, or have an agent do so: `fanout plan --from {}`",
        place.source.name
    );
    problems.add(place, "a second contract starts here", hint);
    None
}

/// The file's blocks, or those inside a fence if that is where the contract is.
fn contract_blocks(
    source: &Arc<Source>,
    start: usize,
    problems: &mut Problems,
) -> Option<Vec<Block>> {
    let outer = blocks::split(source, start..source.text.len(), problems)?;
    if outline::is_contract(&outer) {
        return Some(outer);
    }
    let fenced_contract = |block: &Block| {
        let Kind::Code { lines, .. } = &block.kind else {
            return None;
        };
        let inside = lines.first()?.start..lines.get(2..)?.last()?.end;
        let blocks = blocks::split(source, inside.clone(), &mut Problems::default())?;
        outline::is_contract(&blocks).then_some(inside)
    };
    let inside = match &outer.iter().filter_map(fenced_contract).collect::<Vec<_>>()[..] {
        [] => return Some(outer),
        [inside] => whole_fence(&source.text, inside.clone()),
        [_, second, ..] => return refuse_second(&source.at(second.clone()), problems),
    };
    // Fields may also stand around the fence, such as a Goal in the title.
    let boundary = Block {
        kind: Kind::Heading(0),
        text: String::new(),
        span: inside.start..inside.start,
        indent: 0,
    };
    let mut all: Vec<_> = outer
        .iter()
        .filter(|it| it.span.end < inside.start)
        .cloned()
        .collect();
    all.push(boundary.clone());
    all.extend(blocks::split(source, inside.clone(), problems)?);
    all.push(boundary);
    all.extend(
        outer
            .into_iter()
            .filter(|it| it.span.start > inside.end + 1),
    );
    Some(all)
}

/// A fence of commands inside a fenced contract closes it early. The file's last fence was meant to.
fn whole_fence(text: &str, inside: Range<usize>) -> Range<usize> {
    let lines = text[inside.clone()].lines();
    let fences = lines
        .filter(|line| line.trim_start().starts_with("```"))
        .count();
    match text.rfind("\n```") {
        Some(last) if fences % 2 == 1 && last > inside.end => inside.start..last,
        _ => inside,
    }
}

/// Reports a dependency that is written in the text, where it would not be obeyed.
fn check_stray_key(
    block: &Block,
    next: Option<&Block>,
    source: &Arc<Source>,
    problems: &mut Problems,
) {
    let Some(title) = label::title(block) else {
        return;
    };
    let place = source.at(block.span.clone());
    let value = match next {
        Some(next) if title.rest.is_empty() => &next.text,
        _ => &title.rest,
    };
    match title.name.to_lowercase().as_str() {
        key @ ("depends_on" | "for_each" | "allow_no_change") => problems.add(
            &place,
            format!("`{key}` counts only in front matter"),
            "front matter stands at the very top of the file, between two lines of ---",
        ),
        "depends on" | "dependencies" | "blocked by" | "supersedes" if !says_none(value) => {
            problems.warn(
                &place,
                "these words order nothing",
                "put `depends_on` or `supersedes` in the front matter",
            )
        }
        _ => {}
    }
}
