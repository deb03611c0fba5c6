//! The marks that make a line a heading, a bullet or a table's row.

use crate::plan::contract::text::code_span;

pub fn heading(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    let starts_well =
        title.starts_with(|c: char| c.is_whitespace() || c.is_uppercase() || !c.is_ascii());
    (level > 0 && (starts_well || level > 1)).then(|| (level, title.trim_end_matches('#').trim()))
}

/// What follows a bullet or number, a checkbox, or both.
pub fn after_bullet(line: &str) -> Option<&str> {
    let spaced = |rest: &&str| rest.is_empty() || rest.starts_with(char::is_whitespace);
    let number = line.trim_start_matches(['(', '（']);
    let after_number = number
        .trim_start_matches(|c: char| c.is_ascii_digit() || "一二三四五六七八九十".contains(c));
    let after_letter = number.strip_prefix(|c: char| c.is_ascii_lowercase());
    let rest = (line.strip_prefix(['-', '*', '+', '–', '—']).filter(spaced))
        .or_else(|| {
            line.strip_prefix('-')
                .filter(|rest| rest.starts_with(|c: char| c.is_alphabetic() || "`[".contains(c)))
        })
        .or_else(|| {
            line.strip_prefix(|c: char| {
                "•·◦‣▪●○・－✓✔✅❌🚫⛔".contains(c) || ('①'..='⑳').contains(&c)
            })
        })
        .or_else(|| Some(line.strip_prefix(['├', '└'])?.trim_start_matches('─')))
        .or_else(|| {
            Some(after_number)
                .filter(|rest| rest.len() < number.len())
                .or(after_letter)?
                .strip_prefix(['.', ')'])
                .filter(spaced)
        })
        .or_else(|| {
            Some(after_number)
                .filter(|rest| rest.len() < number.len())?
                .strip_prefix(['、', '）', '．'])
        });
    let unmarked = rest
        .unwrap_or(line)
        .trim_start_matches('\u{fe0f}')
        .trim_start();
    let ticked = ["[ ]", "[x]", "[X]", "[]", "☐", "☑", "□"]
        .iter()
        .find_map(|mark| {
            unmarked
                .strip_prefix(mark)
                .filter(|rest| !rest.starts_with(['/', '.', '(']))
        });
    ticked.map(str::trim_start).or(rest.map(|_| unmarked))
}

pub fn cells(row: &str) -> Vec<String> {
    let mut cells = Vec::new();
    let mut cell = String::new();
    let mut rest = row.trim_start_matches('|');
    while let Some(next) = rest.chars().next() {
        let length = code_span(rest).map_or(next.len_utf8(), |(_, length)| length);
        if next == '|' && !cell.ends_with('\\') {
            cells.push(std::mem::take(&mut cell));
        } else {
            cell.push_str(&rest[..length]);
        }
        rest = &rest[length..];
    }
    cells.extend((!cell.trim().is_empty()).then_some(cell));
    cells
        .iter()
        .map(|cell| cell.trim().replace(r"\|", "|"))
        .collect()
}
