//! Runs an `order_by`, `related_by` or `group_by` command on a base, once.

use std::sync::Arc;

use super::dirs::Dirs;
use super::error::{Error, Result};
use crate::git::Repo;
use crate::git::worktree::files;
use crate::model::text::{digest, excerpt};
use crate::model::{Cancel, CommitId, Shell};
use crate::plan::Settings;
use crate::stages;
use crate::state::TempContext;

pub(crate) fn ask(
    repo: &Arc<Repo>,
    settings: &Settings,
    dirs: &Dirs,
    base: &CommitId,
    command: &Shell,
) -> std::result::Result<String, String> {
    let run = || -> Result<String> {
        let answers = dirs.answers();
        let known = answers.join(digest(
            format!("{base} {} {command}", script_stamps(settings, command)),
            32,
        ));
        if let Ok(answer) = std::fs::read_to_string(&known) {
            return Ok(answer);
        }
        let context = TempContext::open(repo, settings, dirs, base)?;
        let ran = context.workspace(&Cancel::default()).ask(base, command)?;
        if let Some(failed) = ran.failure {
            return Err(Error::refused(
                format!("{failed}\n{}", excerpt(&failed.output, 2000)),
                "",
            ));
        }
        files::create_dir(&answers)?;
        let draft = tempfile::NamedTempFile::new_in(&answers)?;
        files::write(draft.path(), &ran.stdout)?;
        draft.persist(known).map_err(|failed| failed.error)?;
        Ok(ran.stdout)
    };
    run().map_err(|error| match &error {
        Error::Stage(stages::Error::Setup(failed)) => {
            format!("{error}\n{}", excerpt(&failed.output, 2000))
        }
        _ => error.to_string(),
    })
}

/// The commit fixes a script in the repository, but not one beside the plan.
fn script_stamps(settings: &Settings, command: &Shell) -> String {
    let words = command
        .as_str()
        .split(|c: char| c.is_whitespace() || c == ';')
        .map(|word| word.replace(['"', '\'', '{', '}'], ""));
    let paths = words.filter_map(|word| match word.strip_prefix("$FANOUT_PLAN_DIR/") {
        Some(beside) => Some(settings.path.with_file_name(beside)),
        None => word.starts_with('/').then(|| word.into()),
    });
    format!(
        "{:?}",
        paths
            .map(|path| std::fs::metadata(path)
                .and_then(|found| found.modified())
                .ok())
            .collect::<Vec<_>>()
    )
}
