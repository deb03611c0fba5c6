//! Reads a contract from Markdown, as people and models write it.

mod blocks;
mod criteria;
mod entries;
mod front_matter;
mod label;
mod outline;

use std::path::Path;
use std::sync::Arc;

use super::entry::is_unwritten;
use super::terms::Field;
use super::{Body, Contract, Options, Section, checked_id};
use crate::model::ContractId;
use crate::plan::config::settings::{Settings, slug};
use crate::plan::config::table::Reader;
use crate::plan::problem::Problems;
use crate::plan::source::Source;
use blocks::{Block, Kind};

const MOST_LINES: usize = 5_000;

pub fn read(
    source: &Arc<Source>,
    path: &Path,
    settings: &Settings,
    problems: &mut Problems,
) -> Contract {
    let locate = |span| source.at(span);
    let mut reader = Reader::new(&locate, problems);
    let (mut keys, start) = front_matter::read(source, &mut reader);
    let id = match reader.text(keys.id.take()) {
        Some(id) => checked_id(id, reader.problems),
        None => {
            let stem = slug(&path.file_stem().unwrap_or_default().to_string_lossy());
            source
                .at(start..start)
                .holding(ContractId::new(if stem.is_empty() {
                    "contract"
                } else {
                    &stem
                }))
        }
    };
    let options = Options::read(keys, settings, &mut reader);
    Contract {
        id,
        body: body(source, start, problems),
        options,
    }
}

/// Whether a file that a glob found only keeps the contracts company: a README, or a template not yet filled in.
pub fn is_company(path: &Path, contract: &Contract) -> bool {
    let stem = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let mut goal = contract
        .body
        .sections
        .iter()
        .filter(|section| section.field == Field::Goal)
        .flat_map(|section| &section.entries);
    match stem.trim_matches('_') {
        "readme" => contract.body.sections.len() < 3,
        "template" => goal.all(|entry| is_unwritten(&entry.text)),
        _ => false,
    }
}

fn body(source: &Arc<Source>, start: usize, problems: &mut Problems) -> Body {
    let mut body = Body {
        text: source.text[start..].trim_end().to_owned(),
        start,
        ..Body::default()
    };
    if body.text.lines().count() > MOST_LINES {
        problems.add(
            &source.at(start..start),
            format!("this contract is longer than the ceiling of {MOST_LINES} lines"),
            "move the rest to a file, and list that under Inputs",
        );
        return Body {
            unreadable: Field::ALL.to_vec(),
            ..body
        };
    }
    let found = contract_blocks(source, start, problems).and_then(|blocks| {
        blocks
            .iter()
            .for_each(|block| check_stray_key(block, source, problems));
        outline::parts(blocks, source, problems)
    });
    let Some(parts) = found else {
        return Body {
            unreadable: Field::ALL.to_vec(),
            ..body
        };
    };
    for part in parts {
        let entries = match part.field {
            Field::Acceptance => criteria::read(part.blocks, source, problems),
            field => entries::read(field, part.blocks, source),
        };
        body.sections.push(Section {
            field: part.field,
            place: source.at(part.span),
            entries,
        });
    }
    body
}

/// The file's blocks, or those inside a fence if that is where the contract stands.
fn contract_blocks(
    source: &Arc<Source>,
    start: usize,
    problems: &mut Problems,
) -> Option<Vec<Block>> {
    let outer = blocks::split(source, start..source.text.len(), problems)?;
    if outline::is_contract(&outer) {
        return Some(outer);
    }
    let fences: Vec<_> = outer
        .iter()
        .filter_map(|block| {
            if let Kind::Code { lines, .. } = &block.kind
                && lines.len() >= 3
            {
                Some(lines.first()?.start..lines.last()?.end)
            } else {
                None
            }
        })
        .collect();
    let holds_contract = |inside: &&std::ops::Range<usize>| {
        blocks::split(source, (*inside).clone(), &mut Problems::default())
            .is_some_and(|blocks| outline::is_contract(&blocks))
    };
    let inside = match fences.iter().filter(holds_contract).collect::<Vec<_>>()[..] {
        [] => return Some(outer),
        [inside] => inside.clone(),
        [_, second, ..] => return outline::refuse_second(&source.at(second.clone()), problems),
    };
    // A block of commands inside closes the outer fence early. The file's last fence was meant to.
    let is_cut_short = source.text[inside.clone()]
        .lines()
        .filter(|line| line.trim_start().starts_with("```"))
        .count()
        % 2
        == 1;
    let last_fence = source
        .text
        .rfind("\n```")
        .filter(|&last| is_cut_short && last > inside.end);
    let mut blocks = blocks::split(
        source,
        inside.start..last_fence.unwrap_or(inside.end),
        problems,
    )?;
    // Fields may also stand round the fence, such as a Goal in the title.
    let (end, span) = (last_fence.unwrap_or(inside.end), inside.start..inside.start);
    let fence = || Block {
        kind: Kind::Heading(0),
        text: String::new(),
        span: span.clone(),
        indent: 0,
    };
    let (before, after): (Vec<_>, Vec<_>) = outer
        .into_iter()
        .filter(|block| block.span.end < inside.start || block.span.start > end + 1)
        .partition(|block| block.span.end < inside.start);
    blocks.push(fence());
    Some(
        before
            .into_iter()
            .chain([fence()])
            .chain(blocks)
            .chain(after)
            .collect(),
    )
}

/// A dependency that is written down and not obeyed would be a silent misread.
fn check_stray_key(block: &Block, source: &Arc<Source>, problems: &mut Problems) {
    let (text, place) = (
        block.text.trim_start_matches('*').to_lowercase(),
        source.at(block.span.clone()),
    );
    let is_key = |key: &&str| {
        text.strip_prefix(*key)
            .is_some_and(|rest| rest.trim_start_matches('*').starts_with(':'))
    };
    let hint = "front matter stands at the very top of the file, between two lines of ---";
    if let Some(key) = ["depends_on", "for_each", "allow_no_change"]
        .into_iter()
        .find(is_key)
    {
        problems.add(&place, format!("`{key}` counts only in front matter"), hint);
    } else if (is_key(&"depends on") || text == "depends on" || is_key(&"supersedes"))
        && !text.ends_with("none")
    {
        problems.warn(
            &place,
            "these words order nothing",
            "put `depends_on` or `supersedes` in the front matter",
        );
    }
}
