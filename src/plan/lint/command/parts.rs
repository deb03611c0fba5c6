//! The pipelines of a command, and what their exit codes tell.

use std::ops::Range;

use crate::plan::lint::phrase::Phrase;

const PRINTERS: [&str; 9] = [
    "git diff",
    "git status",
    "git log",
    "git ls-files",
    "gofmt -l",
    "wc",
    "find",
    "cat",
    "echo",
];
const JUDGES: [&str; 5] = [
    "--exit-code",
    "--quiet",
    "--check",
    "--error-unmatch",
    "-exec",
];

pub struct Parts<'a> {
    /// Without its comment.
    pub command: &'a str,
    pub comment: &'a str,
    /// With `_` for all that is quoted or substituted.
    bare: String,
    pipelines: Vec<Range<usize>>,
}

impl<'a> Parts<'a> {
    pub fn of(line: &'a str) -> Self {
        static QUOTED: Phrase =
            Phrase::new(&[r#"(?s)\\.|'[^']*'|"(\\.|[^"\\])*"|\$\([^()]*\)|[<>|]&|&>"#]);
        let mut bare = QUOTED.masked(line, "_");
        let end = bare
            .find(" #")
            .filter(|&at| !bare[at..].contains('\n'))
            .unwrap_or(bare.len());
        bare.truncate(end);
        let (mut pipelines, mut start) = (Vec::new(), 0);
        for part in bare
            .replace("||", ";;")
            .replace("|\n", "| ")
            .split([';', '&', '\n'])
        {
            let margin = part.len() - part.trim_start_matches([' ', '\t', '(']).len();
            pipelines
                .extend((!part.trim().is_empty()).then_some(start + margin..start + part.len()));
            start += part.len() + 1;
        }
        Self {
            command: line[..end].trim_end(),
            comment: &line[end..],
            bare,
            pipelines,
        }
    }

    pub fn is_negated(&self) -> bool {
        self.pipelines
            .iter()
            .any(|pipeline| self.bare[pipeline.clone()].starts_with('!'))
    }

    /// Whether it exits 0 just when it finds something.
    pub fn searches(&self) -> bool {
        let handles_the_code =
            self.is_negated() || self.bare.contains("||") || self.bare.contains("$?");
        !handles_the_code && self.searching().next().is_some()
    }

    /// Whether a search reads another command's output.
    pub fn filters(&self) -> bool {
        self.searching().any(|pipeline| {
            self.bare[pipeline.clone()]
                .split('|')
                .skip(1)
                .any(is_search)
        })
    }

    /// The pattern of its first search, as written.
    pub fn sought(&self) -> &'a str {
        static PATTERN: Phrase = Phrase::new(&[
            r#"\b([efz]?grep|rg|ag|ack)(\s+-\S+)*\s+(?<pattern>'[^']*'|"[^"]*"|[^\s-]\S*)"#,
        ]);
        PATTERN
            .find(self.command)
            .and_then(|found| found.name("pattern"))
            .map_or("", |it| it.as_str())
    }

    /// Whether its last pipeline holds a search that has its pattern.
    pub fn ends_in_a_search(&self) -> bool {
        self.searching()
            .last()
            .is_some_and(|it| Some(it) == self.pipelines.last())
            && !self.sought().is_empty()
    }

    /// Whether it exits 0 whatever it prints.
    pub fn only_prints(&self) -> bool {
        let last = self.last();
        let starts = |name: &&str| {
            last.strip_prefix(*name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        PRINTERS.iter().any(starts) && !JUDGES.iter().any(|flag| last.contains(flag))
            || self.bare.contains("||") && last == "true" && self.searching().next().is_some()
    }

    /// Of the search that it ends with.
    pub fn has_flag(&self, letter: char, long: &str) -> bool {
        let is_it = |flag: &str| {
            flag == long
                || flag.starts_with('-') && !flag.starts_with("--") && flag.contains(letter)
        };
        is_search(self.last()) && self.last().split(' ').any(is_it)
    }

    /// With `!` before each search, or else before the last pipeline: `! cd src && grep …` could never pass.
    pub fn negated(&self) -> String {
        let mut starts: Vec<_> = self.searching().map(|pipeline| pipeline.start).collect();
        if starts.is_empty() {
            starts.extend(self.pipelines.last().map(|pipeline| pipeline.start));
        }
        let mut negated = self.command.to_owned();
        starts
            .into_iter()
            .rev()
            .for_each(|at| negated.insert_str(at.min(self.command.len()), "! "));
        negated
    }

    /// `xargs` turns exit 1 into 123.
    pub fn hides_exit_1(&self) -> bool {
        self.has_flag('L', "--files-without-match") || self.last().starts_with("xargs ")
    }

    fn last(&self) -> &str {
        let last = self
            .pipelines
            .last()
            .map_or("", |pipeline| &self.bare[pipeline.clone()]);
        last.rsplit('|').next().unwrap_or(last).trim()
    }

    fn searching(&self) -> impl Iterator<Item = &Range<usize>> {
        self.pipelines
            .iter()
            .filter(|&pipeline| self.bare[pipeline.clone()].split('|').any(is_search))
    }
}

fn is_search(command: &str) -> bool {
    static SEARCH: Phrase = Phrase::new(&[
        r"^\s*((\S+=\S*|-\S+|git|xargs|env|command|time)\s+)*(\S*/)?([efz]?grep|rg|ag|ack)\s",
    ]);
    SEARCH.is_in(command)
}
