//! Finds searches that would match the plan or a contract, where their own pattern is written.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use regex::RegexBuilder;

use crate::model::RepoPath;
use crate::model::text::shell_word;
use crate::plan::paths::pattern::Pattern;
use crate::plan::problem::Problems;
use crate::plan::project::Listing;
use crate::plan::source::{Place, Source};
use crate::shell::{self, Command, Script, unquote};

const SEARCH_PROGRAMS: [&str; 6] = ["grep", "egrep", "fgrep", "rg", "ag", "ack"];
/// Options whose value is the next word.
const TAKE_A_VALUE: [&str; 14] = [
    "-e",
    "-f",
    "-m",
    "-A",
    "-B",
    "-C",
    "-g",
    "-t",
    "-T",
    "--glob",
    "--type",
    "--include",
    "--exclude",
    "--exclude-dir",
];

/// Whether some top-level command exits 0 only when it finds something.
pub fn is_search(script: &Script<'_>) -> bool {
    let mut commands = script.top_level().flat_map(|pipeline| &pipeline.commands);
    commands.any(|command| Search::of(command).is_some())
}

/// The plan and its contracts, as far as they lie in the repository.
pub struct PlanFiles(Vec<PlanFile>);

struct PlanFile {
    path: RepoPath,
    source: Arc<Source>,
    is_committed: bool,
}

impl PlanFiles {
    pub fn new<'a>(
        sources: impl Iterator<Item = &'a Arc<Source>>,
        root: &Path,
        listing: &Listing<'_>,
    ) -> Self {
        let mut sources: Vec<_> = sources.collect();
        sources.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let file = |source: &Arc<Source>| {
            let path = source.path.as_ref()?.strip_prefix(root).ok()?;
            let path = RepoPath::new(path.as_os_str().as_bytes());
            Some(PlanFile {
                is_committed: listing.has(path.as_bytes()),
                path,
                source: Arc::clone(source),
            })
        };
        Self(sources.into_iter().filter_map(file).collect())
    }

    pub fn check(
        &self,
        command: &str,
        script: &Script<'_>,
        place: &Place,
        problems: &mut Problems,
    ) {
        let Some((file, corrected)) = self.first_match(command, script) else {
            return;
        };
        let hint = format!("name the folders to search, or write `{corrected}`");
        if file.is_committed {
            let message = format!(
                "this search would match {}, which is part of the plan",
                file.path
            );
            problems.add(place, message, hint);
        } else {
            let message = format!(
                "this search will match {} once that is committed",
                file.path
            );
            problems.warn(place, message, hint);
        }
    }

    /// The search `command`, rewritten to pass when it finds nothing outside the plan.
    pub fn negated(&self, command: &str) -> String {
        let script = shell::parse(command).unwrap_or_default();
        let corrected = self
            .first_match(command, &script)
            .map(|(_, corrected)| corrected);
        let mut negated = corrected.unwrap_or_else(|| command.to_owned());
        // `xargs` turns exit 1 into 123, and `grep -L` exits by what it finds, not by what it prints.
        if script.runs("xargs") || script.commands().any(|it| it.words.contains(&"-L")) {
            return format!("test -z \"$({negated})\"");
        }
        // `! cd src && grep …` could never pass.
        let start = script.top_level().last().map_or(0, |it| it.span.start);
        negated.insert_str(negated.floor_char_boundary(start), "! ");
        negated
    }

    /// A file of the plan that `command` would match, and the command with the plan left out.
    fn first_match(&self, command: &str, script: &Script<'_>) -> Option<(&PlanFile, String)> {
        if script.runs("cd") {
            return None;
        }
        script.pipelines.iter().find_map(|pipeline| {
            // A later command of a pipeline may filter the plan out.
            let [only] = &pipeline.commands[..] else {
                return None;
            };
            let search = Search::of(only).filter(|search| search.is_recursive)?;
            let reached: Vec<_> = self
                .0
                .iter()
                .filter(|file| search.reads(&file.path))
                .collect();
            let file = search.first_match(&reached)?;
            let (before, after) = command.split_at(only.span.end);
            Some((
                file,
                format!("{before}{}{after}", search.exclusions(&reached)),
            ))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Grep,
    GitGrep,
    Ripgrep,
}

/// A call of `grep` or one of its relatives.
pub struct Search {
    tool: Tool,
    is_recursive: bool,
    /// The letters of the short options that take no value.
    pub flags: BTreeSet<char>,
    /// The other options, each with its value.
    pub options: Vec<(String, String)>,
    pub pattern: String,
    pub paths: Vec<String>,
}

impl Search {
    pub fn of(command: &Command<'_>) -> Option<Self> {
        let is_wrapper = |word: &&&str| {
            ["git", "xargs", "env", "command"].contains(*word) || word.starts_with('-')
        };
        let wrappers = command.words.iter().take_while(is_wrapper).count();
        let (program, arguments) = command.words[wrappers..].split_first()?;
        if !SEARCH_PROGRAMS.contains(program) {
            return None;
        }
        let tool = match (command.words[0], *program) {
            ("git", _) => Tool::GitGrep,
            (_, "rg" | "ag" | "ack") => Tool::Ripgrep,
            _ => Tool::Grep,
        };
        let mut flags = BTreeSet::new();
        flags.extend(match *program {
            "egrep" | "rg" | "ag" | "ack" => Some('E'),
            "fgrep" => Some('F'),
            _ => None,
        });
        let mut options = Vec::new();
        let mut paths = Vec::new();
        let mut arguments = arguments.iter().map(|word| unquote(word));
        while let Some(word) = arguments.next() {
            if word == "--" {
                paths.extend(arguments.by_ref());
            } else if TAKE_A_VALUE.contains(&word.as_str()) {
                options.push((word, arguments.next().unwrap_or_default()));
            } else if word.starts_with("--") {
                let (name, value) = word.split_once('=').unwrap_or((&word, ""));
                options.push((name.to_owned(), value.to_owned()));
            } else if let Some(letters) = word.strip_prefix('-') {
                flags.extend(letters.chars());
            } else {
                paths.push(word);
            }
        }
        let pattern = match options.iter().find(|(name, _)| name == "-e") {
            Some((_, pattern)) => pattern.clone(),
            None if paths.is_empty() => String::new(),
            None => paths.remove(0),
        };
        let has_long_flag = options.iter().any(|(name, _)| name == "--recursive");
        let descends =
            tool != Tool::Grep || flags.contains(&'r') || flags.contains(&'R') || has_long_flag;
        Some(Self {
            tool,
            is_recursive: descends && command.words[0] != "xargs" && command.inputs.is_empty(),
            flags,
            options,
            pattern,
            paths,
        })
    }

    fn reads(&self, file: &RepoPath) -> bool {
        let matches = |glob: &str, anywhere: bool| {
            Pattern::new(glob).is_ok_and(|pattern| {
                let pattern = if anywhere {
                    pattern.at_any_depth()
                } else {
                    pattern
                };
                pattern.reaches(file)
            })
        };
        let mut included = Vec::new();
        for (name, value) in &self.options {
            let excluded = match name.as_str() {
                "--exclude" | "--exclude-dir" => Some(value.as_str()),
                "-g" | "--glob" => value.strip_prefix('!'),
                _ => None,
            };
            match (excluded, name.as_str()) {
                (Some(glob), _) if matches(glob, true) => return false,
                (None, "--include" | "-g" | "--glob") => included.push(matches(value, true)),
                (None, "-t" | "--type") => included.push(matches(&format!("*.{value}"), true)),
                _ => {}
            }
        }
        let mut roots = Vec::new();
        for path in &self.paths {
            let anywhere = self.tool == Tool::GitGrep && path.contains('*');
            match [":!", ":^", ":(exclude)"]
                .iter()
                .find_map(|mark| path.strip_prefix(mark))
            {
                Some(glob) if matches(glob, anywhere) => return false,
                Some(_) => {}
                None => roots.push(matches(path, anywhere)),
            }
        }
        let is_hidden = self.tool == Tool::Ripgrep && matches(".*", true);
        let admits = |filters: &[bool]| filters.is_empty() || filters.contains(&true);
        admits(&included) && admits(&roots) && !is_hidden
    }

    fn first_match<'a>(&self, files: &[&'a PlanFile]) -> Option<&'a PlanFile> {
        if files.is_empty() || self.pattern.is_empty() || self.pattern.contains("{{") {
            return None;
        }
        let pattern = if self.flags.contains(&'F') {
            regex::escape(&self.pattern)
        } else if self.flags.contains(&'E') || self.flags.contains(&'P') {
            self.pattern.clone()
        } else {
            extended_syntax(&self.pattern)
        };
        let mut builder = RegexBuilder::new(&pattern);
        let regex = builder
            .multi_line(true)
            .case_insensitive(self.flags.contains(&'i'))
            .build()
            .ok()?;
        files
            .iter()
            .copied()
            .find(|file| regex.is_match(&file.source.text))
    }

    /// The arguments that leave out `files`.
    fn exclusions(&self, files: &[&PlanFile]) -> String {
        let exclusion = |file: &&PlanFile| {
            let folder = file.path.parent().filter(|it| !it.as_bytes().is_empty());
            let path = folder.as_ref().unwrap_or(&file.path);
            let name = RepoPath::new(path.file_name()).to_string();
            match self.tool {
                Tool::GitGrep => format!(" {}", shell_word(&format!(":!{path}"))),
                Tool::Ripgrep => format!(" -g {}", shell_word(&format!("!{path}"))),
                Tool::Grep if folder.is_some() => format!(" --exclude-dir={}", shell_word(&name)),
                Tool::Grep => format!(" --exclude={}", shell_word(&name)),
            }
        };
        let distinct: BTreeSet<_> = files.iter().map(exclusion).collect();
        distinct.into_iter().collect()
    }
}

/// In grep's basic syntax, `(`, `|` and the like are operators only after a backslash.
fn extended_syntax(basic: &str) -> String {
    let mut extended = String::new();
    for c in basic.chars() {
        if "(){}|+?".contains(c) {
            if extended.ends_with('\\') {
                extended.pop();
            } else {
                extended.push('\\');
            }
        }
        extended.push(c);
    }
    extended
}
