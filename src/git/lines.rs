//! Merges two edits of a text file that git refuses only because they are next to each other.

use std::ops::Range;

use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

/// What to do with two changes that meet but have no line in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjacent {
    /// As git does.
    Conflict,
    KeepBoth,
}

/// Comparing lines takes about twenty times the file's size in memory.
const LARGEST_FILE: usize = 16 << 20;

/// One side's replacement for some of the base's lines. An addition replaces none.
#[derive(PartialEq)]
struct Hunk<'a> {
    replaced: Range<usize>,
    lines: &'a [&'a [u8]],
}

/// None if the edits conflict, or a version is not text. Where both add lines at one place, each side's lines stay
/// together, and `ours` come first.
pub(super) fn merge(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    adjacent: Adjacent,
) -> Option<Vec<u8>> {
    let versions = [base, ours, theirs];
    if versions
        .iter()
        .any(|text| text.len() > LARGEST_FILE || text.contains(&0))
    {
        return None;
    }
    // Otherwise, adding to a file that has no final newline would count as a change to its last line.
    let newline = if ours.contains_str("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let is_open = |text: &[u8]| !text.is_empty() && !text.ends_with(b"\n");
    let ends_open = is_open(if is_open(ours) == is_open(base) {
        theirs
    } else {
        ours
    });
    let closed = versions.map(|text| {
        let ending = if is_open(text) { newline } else { "" };
        [text, ending.as_bytes()].concat()
    });
    let [base, ours, theirs] = closed
        .each_ref()
        .map(|text| text.lines_with_terminator().collect::<Vec<_>>());

    let mut hunks = hunks_between(&base, &ours)?;
    for hunk in hunks_between(&base, &theirs)? {
        if !hunks.contains(&hunk) {
            hunks.push(hunk);
        }
    }
    // Deeper lines continue the block above, so nothing may come between it and them.
    hunks.sort_by_key(|hunk| {
        let depth = std::cmp::Reverse(hunk.indentation());
        (hunk.replaced.start, hunk.replaced.end, depth)
    });
    let conflict = |first: &Hunk, next: &Hunk| {
        let meet = first.replaced.end == next.replaced.start;
        let repeat = || first.repeats(next, &base) || next.repeats(first, &base);
        first.replaced.end > next.replaced.start
            || meet && (adjacent == Adjacent::Conflict || repeat())
    };
    if hunks.windows(2).any(|pair| conflict(&pair[0], &pair[1])) {
        return None;
    }

    let mut merged = Vec::new();
    let mut copied = 0;
    for hunk in &hunks {
        merged.extend(base.get(copied..hunk.replaced.start)?.concat());
        merged.extend(hunk.lines.concat());
        copied = hunk.replaced.end;
    }
    merged.extend(base.get(copied..)?.concat());
    if ends_open && merged.ends_with_str(newline) {
        merged.truncate(merged.len() - newline.len());
    }
    Some(merged)
}

fn hunks_between<'a>(old: &[&[u8]], new: &'a [&'a [u8]]) -> Option<Vec<Hunk<'a>>> {
    let old_text = old.concat();
    let new_text = new.concat();
    let mut options = DiffOptions::new();
    options.context_lines(0).force_text(true);
    let patch = Patch::from_buffers(&old_text, None, &new_text, None, Some(&mut options)).ok()?;
    // Lines count from 1, and an empty range is named by the line before it.
    let range = |start: u32, length: u32| {
        let start = (start - u32::from(length > 0)) as usize;
        start..start + length as usize
    };
    (0..patch.num_hunks())
        .map(|index| {
            let (hunk, _) = patch.hunk(index).ok()?;
            Some(Hunk {
                replaced: range(hunk.old_start(), hunk.old_lines()),
                lines: new.get(range(hunk.new_start(), hunk.new_lines()))?,
            })
        })
        .collect()
}

impl Hunk<'_> {
    fn first_line(&self) -> Option<&[u8]> {
        let mut lines = self.lines.iter().copied();
        lines.find(|line| !line.trim_ascii().is_empty())
    }

    fn indentation(&self) -> usize {
        self.first_line()
            .map_or(0, |line| line.len() - line.trim_ascii_start().len())
    }

    /// Whether it opens with a line that is new to the file and that `other` adds too, such as a heading or an
    /// import. The file would then have that twice.
    fn repeats(&self, other: &Hunk, base: &[&[u8]]) -> bool {
        self.first_line().is_some_and(|first| {
            let is_same = |line: &&[u8]| line.trim_ascii_end() == first.trim_ascii_end();
            other.lines.iter().any(is_same) && !base.iter().any(is_same)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged([base, ours, theirs]: [&str; 3], adjacent: Adjacent) -> Option<String> {
        let text = merge(
            base.as_bytes(),
            ours.as_bytes(),
            theirs.as_bytes(),
            adjacent,
        )?;
        Some(String::from_utf8(text).unwrap())
    }

    #[test]
    fn changes_that_only_meet_are_both_kept() {
        let cases = [
            (["h\n", "h\na\n", "h\nb\n"], "h\na\nb\n"),
            (["h\n", "a\nh\n", "b\nh\n"], "a\nb\nh\n"),
            (["", "a\n", "b\n"], "a\nb\n"),
            (["h", "h\na", "h\nb"], "h\na\nb"),
            (["h", "h\na\n", "h\nb"], "h\na\nb\n"),
            (["h\r\n", "h\r\na\r\n", "h\r\nb\r\n"], "h\r\na\r\nb\r\n"),
            (["h\r\ni", "h\r\ni\r\na", "h\r\ni\r\nb"], "h\r\ni\r\na\r\nb"),
            (["1\n2\n", "a\n2\n", "1\nb\n"], "a\nb\n"),
            (["1\n2\n", "1\n", "1\n2\nb\n"], "1\nb\n"),
            // Blocks stay whole, although they end alike or begin as the file's other blocks do.
            (["", "a {\n}\n", "b {\n}\n"], "a {\n}\nb {\n}\n"),
            (
                ["[e]\n1\n", "[e]\n1\n[e]\na\n", "[e]\n1\n[e]\nb\n"],
                "[e]\n1\n[e]\na\n[e]\nb\n",
            ),
            (
                ["[e]\n1\n", "[e]\na\n[e]\n1\n", "[e]\nb\n[e]\n1\n"],
                "[e]\na\n[e]\nb\n[e]\n1\n",
            ),
            (
                ["f:\n 1\n", "f:\n 1\ng:\n 2\n", "f:\n 1\n 3\n"],
                "f:\n 1\n 3\ng:\n 2\n",
            ),
        ];
        for (versions, expected) in cases {
            let found = merged(versions, Adjacent::KeepBoth);
            assert_eq!(found.as_deref(), Some(expected), "{versions:?}");
            assert_eq!(merged(versions, Adjacent::Conflict), None, "{versions:?}");
        }
    }

    #[test]
    fn the_same_change_is_made_once() {
        let versions = ["1\n2\n3\n", "x\n2\n3\na\n", "x\n2\n3\n"];
        let found = merged(versions, Adjacent::Conflict);
        assert_eq!(found.as_deref(), Some("x\n2\n3\na\n"));
    }

    #[test]
    fn changes_to_one_line_and_repeated_additions_conflict() {
        let cases = [
            ["1\n", "a\n", "b\n"],
            ["1\n2\n", "", "1\nb\n2\n"],
            ["1\n2\n3\n", "a\n3\n", "1\nb\n"],
            ["h\n", "h\n\n## New\na\n", "h\n\n## New\nb\n"],
            ["h\n", "h\na\nb\n", "h\nb\n"],
            ["\0\n", "\0\na\n", "\0\nb\n"],
        ];
        for versions in cases {
            assert_eq!(merged(versions, Adjacent::KeepBoth), None, "{versions:?}");
        }
    }
}
