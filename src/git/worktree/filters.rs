//! Filters such as git-lfs, without which git refuses to store a file.

use bstr::ByteSlice;

use crate::git::{Repo, Result};
use crate::model::CommitId;

impl Repo {
    /// A required filter that `commit` uses and whose program cannot be found, with that program.
    ///
    /// A checkout would not show it while no file has the filter yet, and every attempt that adds one would fail.
    pub fn missing_filter(&self, commit: &CommitId) -> Result<Option<(String, String)>> {
        let options = [
            "config",
            "-z",
            "--get-regexp",
            r"^filter\..*\.(clean|process)$",
        ];
        let (_, settings) = self.git().args(options).run_allowing(&[1])?;
        for setting in settings.to_str_lossy().split('\0') {
            let Some((filter, program)) = filter_and_program(setting) else {
                continue;
            };
            let is_missing =
                which::which_in(&program, std::env::var_os("PATH"), &self.root).is_err();
            let is_required = || {
                self.config(&format!("filter.{filter}.required"), "bool")
                    .is_some_and(|it| it == "true")
            };
            if is_missing && is_required() && self.uses_filter(commit, filter)? {
                return Ok(Some((filter.to_owned(), program)));
            }
        }
        Ok(None)
    }

    fn uses_filter(&self, commit: &CommitId, filter: &str) -> Result<bool> {
        let grep = self
            .git()
            .args(["grep", "--quiet", "--fixed-strings", "--word-regexp"]);
        let grep = grep.args([
            &format!("filter={filter}"),
            commit.as_str(),
            "--",
            ":(top,glob)**/.gitattributes",
        ]);
        Ok(grep.run_allowing(&[1])?.0)
    }
}

/// None unless the command starts with a program's plain name or path.
fn filter_and_program(setting: &str) -> Option<(&str, String)> {
    let (key, command) = setting.split_once('\n')?;
    let (filter, _) = key.strip_prefix("filter.")?.rsplit_once('.')?;
    let is_plain = !command.contains(['$', '~', '(', ';', '&', '|']);
    let program = shlex::Shlex::new(command)
        .next()
        .filter(|word| is_plain && word != "exec" && !word.contains('='))?;
    Some((filter, program))
}
