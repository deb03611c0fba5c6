//! Follows a run's usage in the CLI's own record of it, for the CLIs that print theirs only at the end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::clis::Adapter;
use super::transcript::Transcript;

/// The agent's commands can write the record, so one look at it reads no more than this.
const MOST_BYTES: u64 = 16 << 20;

/// Where a CLI keeps the record of one run.
#[derive(Debug)]
pub(super) struct RecordName {
    /// It lies somewhere below this folder of the CLI's.
    pub folder: &'static str,
    pub ending: String,
}

pub(super) struct UsageFile {
    /// None if the CLI works in the user's own folder.
    home: Option<PathBuf>,
    file: Option<BufReader<File>>,
    /// What has been written of the next line.
    line: Vec<u8>,
}

impl UsageFile {
    pub fn new(home: Option<PathBuf>) -> Self {
        Self {
            home,
            file: None,
            line: Vec::new(),
        }
    }

    /// Takes in what the record has gained, until the CLI gives its own totals.
    pub fn catch_up(&mut self, adapter: &dyn Adapter, transcript: &mut Transcript) {
        if transcript.totals_known {
            return;
        }
        if self.file.is_none() {
            self.file = self
                .home
                .as_deref()
                .zip(transcript.record.as_ref())
                .and_then(open);
        }
        let Some(mut file) = self.file.as_mut().map(|file| file.take(MOST_BYTES)) else {
            return;
        };
        while file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            adapter.read_record(
                &serde_json::from_slice(&self.line).unwrap_or_default(),
                transcript,
            );
            self.line.clear();
        }
        if self.line.len() as u64 > MOST_BYTES {
            self.line.clear();
        }
    }
}

fn open((home, name): (&Path, &RecordName)) -> Option<BufReader<File>> {
    let mut files = WalkDir::new(home.join(name.folder))
        .max_depth(4)
        .into_iter()
        .flatten();
    let found = files.find(|file| {
        file.file_type().is_file() && file.file_name().to_string_lossy().ends_with(&name.ending)
    })?;
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(found.path())
        .ok()
        .map(BufReader::new)
}
