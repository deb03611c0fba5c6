//! Runs an `order_by`, `related_by` or `group_by` command at each base, and reads what it prints.

use std::collections::BTreeMap;

use crate::model::text::one_line;
use crate::model::{RepoPath, Shell};
use crate::plan::lint::command;
use crate::plan::paths::pattern;
use crate::plan::problem::{Fault, Problems};
use crate::plan::project::{Project, Tree};
use crate::plan::source::{At, Place};

/// One of the three keys, with its command.
#[derive(Clone, Debug)]
pub struct Query {
    pub key: &'static str,
    /// The two columns of a line, for messages.
    columns: &'static str,
    command: Shell,
    pub place: Place,
}

/// What a command printed at one base: an import graph in JSON, lines of two columns, or the graph and then lines.
pub struct Answer<'a> {
    pub base: &'a dyn Tree,
    /// Each file of the graph, with the files that it imports.
    pub imports: BTreeMap<RepoPath, Vec<RepoPath>>,
    pub lines: Vec<(RepoPath, String)>,
}

impl Query {
    pub fn read(
        key: &'static str,
        columns: &'static str,
        line: Option<At<String>>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let At { value, place } = line?;
        let command = problems.take(&place, command::for_plan(&value))?;
        Some(Self {
            key,
            columns,
            command,
            place,
        })
    }

    /// The answers at the bases, oldest first. The command must pass at the base `first`, where its `for_each` began.
    /// A failure at a later base is only a warning, since nobody can correct a commit that the target has merged.
    pub fn ask<'a>(
        &self,
        project: &Project<'a>,
        first: usize,
        items: &[RepoPath],
        problems: &mut Problems,
    ) -> Vec<Answer<'a>> {
        let mut answers = Vec::new();
        for (position, &base) in project.bases.iter().enumerate() {
            let printed = (project.ask)(base.commit(), &self.command).map_err(|why| {
                let hint = format!(
                    "it runs on the commit {}, after `setup`; call a script that this commit lacks as \
                     \"$FANOUT_PLAN_DIR/NAME\"",
                    base.commit().short()
                );
                Fault::new(format!("`{}` failed: {why}", self.key), hint)
            });
            match printed.and_then(|printed| self.parse(base, &printed)) {
                Ok(answer) => answers.push(answer),
                Err(fault) if position == first => {
                    problems.add(&self.place, fault.message, fault.hint);
                    return Vec::new();
                }
                Err(fault) if position > first => {
                    problems.warn(&self.place, fault.message, fault.hint);
                }
                Err(_) => {}
            }
        }
        let named = || answers.iter().flat_map(Answer::subjects);
        if named().next().is_some() && !named().any(|path| items.binary_search(path).is_ok()) {
            problems.warn(
                &self.place,
                format!("`{}` printed none of this contract's items", self.key),
                "its paths must start at the repository's root",
            );
        }
        answers
    }

    fn parse<'a>(&self, base: &'a dyn Tree, printed: &str) -> Result<Answer<'a>, Fault> {
        let unreadable = |what: String| {
            let hint = format!(
                "it must print lines of {}, or an import graph such as {{\"a.js\": [\"b.js\"]}}",
                self.columns
            );
            Fault::new(format!("`{}` printed {what}", self.key), hint)
        };
        let mut answer = Answer {
            base,
            imports: BTreeMap::new(),
            lines: Vec::new(),
        };
        let mut rest = printed.trim_start_matches('\u{feff}');
        if starts_with_an_object(rest) {
            let mut values = serde_json::Deserializer::from_str(rest)
                .into_iter::<BTreeMap<String, Vec<String>>>();
            let graph = values
                .next()
                .transpose()
                .map_err(|error| unreadable(format!("JSON that is no import graph: {error}")))?;
            for (file, imports) in graph.unwrap_or_default() {
                let imports = imports.iter().filter_map(|import| path(import)).collect();
                answer.imports.extend(path(&file).zip(Some(imports)));
            }
            rest = &rest[values.byte_offset()..];
        }
        for line in rest.lines().filter(|line| !line.trim().is_empty()) {
            match line.split('\t').collect::<Vec<_>>()[..] {
                [first, second] if !second.trim().is_empty() => {
                    answer
                        .lines
                        .extend(path(first).zip(Some(second.to_owned())));
                }
                _ => return Err(unreadable(format!("\"{}\"", one_line(line, 100)))),
            }
        }
        Ok(answer)
    }
}

impl Answer<'_> {
    /// Each import as `(imported, importer)`, and each line as two paths.
    pub fn pairs(&self) -> impl Iterator<Item = (RepoPath, RepoPath)> {
        let imports = self.imports.iter().flat_map(|(importer, imports)| {
            imports
                .iter()
                .map(move |imported| (imported.clone(), importer.clone()))
        });
        let lines = self.lines.iter();
        imports.chain(lines.filter_map(|(first, second)| Some((first.clone(), path(second)?))))
    }

    /// The files that it says something about.
    fn subjects(&self) -> impl Iterator<Item = &RepoPath> {
        let graph = self.imports.keys().chain(self.imports.values().flatten());
        graph.chain(self.lines.iter().map(|(first, _)| first))
    }
}

/// A file's name may start with a brace too.
fn starts_with_an_object(text: &str) -> bool {
    let inside = text.trim_start().strip_prefix('{');
    inside.is_some_and(|inside| inside.trim_start().starts_with(['"', '}']))
}

/// None unless it is inside the repository. Import graphs also name files outside it.
fn path(text: &str) -> Option<RepoPath> {
    let clean = pattern::clean(text.as_bytes())?;
    (!clean.is_empty() && !text.starts_with('/')).then(|| RepoPath::new(clean))
}
