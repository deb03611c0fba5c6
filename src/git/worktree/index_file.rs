//! Updates entries of an index file in place.
//!
//! git and git2 both parse every entry and write it out again, which costs more than the rest of a small checkout. An
//! entry whose path stays the same keeps its place and its size. The format is in gitformat-index(5).

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use foldhash::HashMap;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use crate::git::Entry;

const HEADER: &[u8] = b"DIRC\0\0\0\x02";
const HEADER_SIZE: usize = 12;
/// An entry is ten 32-bit numbers, the object's id, 16 bits of flags, and the path, padded with NULs.
const NUMBERS_SIZE: usize = 40;
const FLAGS_SIZE: usize = 2;
const SHA1_SIZE: usize = 20;

/// A file that has just been checked out.
pub(super) struct Written {
    pub entry: Entry,
    pub metadata: Metadata,
}

/// Only version 2 is.
pub(super) fn is_supported(index: &[u8]) -> bool {
    index.starts_with(HEADER)
}

/// `index` with new entries for `files`. None unless it has all of their paths.
pub(super) fn update(mut index: Vec<u8>, files: &HashMap<&[u8], Written>) -> Option<Vec<u8>> {
    let id_size = files.values().next()?.entry.id.as_bytes().len();
    let count = u32::from_be_bytes(*index.strip_prefix(HEADER)?.first_chunk()?);
    let path_offset = NUMBERS_SIZE + id_size + FLAGS_SIZE;
    let mut start = HEADER_SIZE;
    let mut updated = 0;
    for _ in 0..count {
        let (fields, rest) = index.get_mut(start..)?.split_at_mut_checked(path_offset)?;
        let path = &rest[..memchr::memchr(0, rest)?];
        if let Some(file) = files.get(path) {
            fields[..NUMBERS_SIZE + id_size].copy_from_slice(&file.fields());
            updated += 1;
        }
        start += (path_offset + path.len() + 1).next_multiple_of(8);
    }
    if updated != files.len() {
        return None;
    }
    // The extensions that follow are caches, and would now be wrong.
    index.truncate(start);
    if id_size == SHA1_SIZE {
        index.extend(Sha1::digest(&index));
    } else {
        index.extend(Sha256::digest(&index));
    }
    Some(index)
}

impl Written {
    /// git keeps the low 32 bits of each number.
    fn fields(&self) -> Vec<u8> {
        let found = &self.metadata;
        let numbers = [
            found.ctime() as u32,
            found.ctime_nsec() as u32,
            found.mtime() as u32,
            found.mtime_nsec() as u32,
            found.dev() as u32,
            found.ino() as u32,
            u32::from(self.entry.file_mode()),
            found.uid(),
            found.gid(),
            found.size() as u32,
        ];
        let mut fields = numbers.map(u32::to_be_bytes).concat();
        fields.extend(self.entry.id.as_bytes());
        fields
    }
}
