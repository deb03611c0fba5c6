//! The `held_out` folder: checks that no agent can read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::disk;
use crate::model::text::{digest, some_of};
use crate::model::{ContractId, RepoPath, Shell};
use crate::plan::problem::Problems;
use crate::plan::source::{At, Place};
use crate::shell::quote;

#[derive(Clone, Debug)]
pub struct HeldOut {
    /// Canonical, if it exists.
    pub folder: PathBuf,
    pub is_present: bool,
    /// Changes whenever a file in the folder does.
    pub version: String,
    /// The names of its files, by the contract id that each may stand for.
    files: BTreeMap<String, Vec<String>>,
    place: Place,
}

impl HeldOut {
    pub(super) fn read(At { value: path, place }: At<PathBuf>) -> Self {
        let folder = path.canonicalize().unwrap_or(path);
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for entry in disk::entries(&folder).filter(|entry| !entry.path().is_dir()) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let stem = name.rsplit_once('.').map(|(stem, _)| stem);
            for id in stem.into_iter().chain([name.as_str()]) {
                files.entry(id.to_owned()).or_default().push(name.clone());
            }
        }
        let mut listing = String::new();
        let entries = WalkDir::new(&folder).sort_by_file_name().into_iter();
        for entry in entries.flatten() {
            if let Some(file) = entry.path().metadata().ok().filter(|it| !it.is_dir()) {
                let facts = (entry.path(), file.len(), file.modified().ok());
                listing += &format!("{facts:?}");
            }
        }
        Self {
            is_present: folder.is_dir(),
            version: digest(listing, 16),
            folder,
            files,
            place,
        }
    }

    /// The name of the contract's check. Where several files are named after it, the others are that script's data.
    pub fn script(&self, contract: &ContractId) -> Option<&str> {
        match &self.files.get(contract.as_str())?[..] {
            [only] => Some(only),
            several => {
                let mut names = several.iter().map(String::as_str);
                names.find(|name| name.strip_suffix(".sh") == Some(contract.as_str()))
            }
        }
    }

    /// The command that runs the contract's check on a unit with these items.
    pub fn command(&self, contract: &ContractId, items: &[RepoPath]) -> Option<Shell> {
        let script = quote(self.script(contract)?.as_bytes());
        let items: Vec<_> = items.iter().map(RepoPath::as_bytes).collect();
        let variables = match items[..] {
            [] => "FANOUT_ITEM= FANOUT_ITEMS=".to_owned(),
            [item] => format!("FANOUT_ITEM={0} FANOUT_ITEMS={0}", quote(item)),
            _ => format!("FANOUT_ITEM= FANOUT_ITEMS={}", quote(&items.join(&b'\n'))),
        };
        Some(Shell::held_out(&variables, &script))
    }

    /// `visible` are the paths that agents must be able to read.
    pub(in crate::plan) fn check<'a>(
        &self,
        contracts: impl Iterator<Item = &'a ContractId>,
        visible: &[PathBuf],
        problems: &mut Problems,
    ) {
        let folder = self.folder.display();
        let place = &self.place;
        if let Some(path) = visible.iter().find(|path| path.starts_with(&self.folder)) {
            let message = format!("`held_out` holds {}, which agents read", path.display());
            return problems.add(place, message, "give the checks a folder of their own");
        }
        if !self.is_present {
            let message = format!("the held-out folder {folder} is not here");
            let hint = "`verify` leaves its checks out, and `run` and `eval` do not start";
            return problems.warn(place, message, hint);
        }
        let mut has_any = false;
        for contract in contracts {
            let Some(names) = self.files.get(contract.as_str()) else {
                continue;
            };
            has_any = true;
            let script = self.script(contract).map(|name| self.folder.join(name));
            match script.map(|script| script.canonicalize()) {
                None => problems.add(
                    place,
                    format!("which is the held-out check: {}?", some_of(names, 5)),
                    format!("call it {contract}.sh"),
                ),
                Some(Ok(script)) if script.starts_with(&self.folder) => {}
                Some(_) => problems.add(
                    place,
                    format!("the held-out check of `{contract}` is a link out of {folder}"),
                    "only what lies in that folder is hidden, so move the file there",
                ),
            }
        }
        if !has_any {
            let message = format!("no file in {folder} is named after a contract");
            problems.warn(place, message, "the check of a contract is ID.sh");
        }
    }
}
