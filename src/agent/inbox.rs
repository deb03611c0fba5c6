//! Files that an agent can read but not change.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// A reviewer's prompt may be this long: some 80,000 tokens, which leaves most models room to work.
const MOST_PROMPT_BYTES: usize = 250_000;

// Every CLI's file reader returns this much whole. Past it, some cut lines short with no way to see the rest.
const PART_BYTES: usize = 24_000;
const PART_LINES: usize = 1_000;
const LINE_BYTES: usize = 1_500;

pub(super) struct Inbox {
    real: PathBuf,
    seen: PathBuf,
}

impl Inbox {
    pub fn new(real: PathBuf, seen: PathBuf) -> Self {
        Self { real, seen }
    }

    /// The directory, as the agent sees it.
    pub fn seen(&self) -> &Path {
        &self.seen
    }

    /// Writes a file and returns its path as the agent sees it.
    pub fn put(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        fs::write(self.real.join(name), text)?;
        Ok(self.seen.join(name))
    }

    /// Writes the prompt and returns its path as fanout sees it.
    pub fn stdin(&self, prompt: &str) -> io::Result<PathBuf> {
        const NAME: &str = "stdin.txt";
        self.put(NAME, prompt).map(|_| self.real.join(NAME))
    }

    /// `prompt`, or if that is too long for a model, its part before `heading` and where to read the rest.
    pub fn fit(&self, prompt: &str, heading: &str) -> io::Result<String> {
        let Some(start) = prompt
            .find(heading)
            .filter(|_| prompt.len() > MOST_PROMPT_BYTES)
        else {
            return Ok(prompt.to_owned());
        };
        let (head, rest) = prompt.split_at(start);
        let mut fitted = format!(
            "{head}\n# The change\n\nIt is too long for this message. Read every one of these files, in order. \
             Together they hold the changed paths and the whole diff. A line that ends in ↩ goes on in the next.\n\n"
        );
        for (index, part) in parts(rest).iter().enumerate() {
            let path = self.put(&format!("change-{:03}.txt", index + 1), part)?;
            fitted += &format!("- {}\n", path.display());
        }
        Ok(fitted)
    }
}

fn parts(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut lines = 0;
    for mut line in text.split_inclusive('\n') {
        while !line.is_empty() {
            let (piece, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            if part.len() + piece.len() > PART_BYTES || lines == PART_LINES {
                parts.push(std::mem::take(&mut part));
                lines = 0;
            }
            part.extend([piece, if rest.is_empty() { "" } else { "↩\n" }]);
            line = rest;
            lines += 1;
        }
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_change_is_all_in_files_that_can_be_read_whole() {
        let dir = tempfile::tempdir().unwrap();
        let inbox = Inbox::new(dir.path().to_owned(), dir.path().to_owned());
        let change = format!(
            "# Diff\n{}{}\nend",
            "+a\n".repeat(5_000),
            "变".repeat(700_000)
        );

        let fitted = inbox.fit(&format!("rules\n{change}"), "# Diff").unwrap();

        assert!(fitted.starts_with("rules\n") && fitted.len() < 20_000);
        let paths = fitted.lines().filter_map(|line| line.strip_prefix("- "));
        let parts: Vec<_> = paths
            .map(|path| fs::read_to_string(path).unwrap())
            .collect();
        assert!(
            parts
                .iter()
                .all(|part| part.len() < 25_000 && part.lines().count() <= PART_LINES)
        );
        assert!(parts.concat().lines().all(|line| line.len() < 2_000));
        assert!(parts.concat().replace("↩\n", "") == change);
    }
}
