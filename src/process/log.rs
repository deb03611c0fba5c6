//! A log file that keeps its head and its tail, however much is written.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const HEAD: u64 = 1 << 20;
const TAIL: u64 = 1 << 20;
/// Past this length, all but the head and the tail is cut out.
const CAP: u64 = 8 << 20;

pub struct Log<'a> {
    path: &'a Path,
    file: Option<File>,
    left_out: u64,
    failed: bool,
}

impl<'a> Log<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self {
            path,
            file: None,
            left_out: 0,
            failed: false,
        }
    }

    /// A log that cannot be written is no reason to throw away the work that it describes.
    pub fn append(&mut self, text: &[u8]) {
        if !text.is_empty()
            && !self.failed
            && let Err(error) = self.write(text)
        {
            tracing::warn!("cannot write {}: {error}", self.path.display());
            self.failed = true;
        }
    }

    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                unopened.insert(
                    File::options()
                        .read(true)
                        .append(true)
                        .create(true)
                        .open(self.path)?,
                )
            }
        };
        file.write_all(text)?;
        let length = file.stream_position()?;
        if length > CAP {
            let mut tail = vec![0; TAIL as usize];
            file.read_exact_at(&mut tail, length - TAIL)?;
            let last_gap = if self.left_out == 0 {
                0
            } else {
                gap(self.left_out).len() as u64
            };
            self.left_out += length - HEAD - TAIL - last_gap;
            file.set_len(HEAD)?;
            file.write_all(&[gap(self.left_out).as_bytes(), &tail].concat())?;
        }
        Ok(())
    }
}

/// Stands for the middle of a text.
pub fn gap(bytes: u64) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}
