//! What a command prints: masked, split into lines, logged and kept, all in bounded memory.

use std::sync::Arc;

use bstr::ByteSlice;

use super::job::OnLine;
use super::log::{Log, gap};
use crate::secrets::known::Secrets;

const LONGEST_LINE: usize = 16 << 20;
/// An unfinished line is held back, so that the two streams do not mix in it, up to this length.
const LONGEST_PENDING: usize = 64 << 10;
const KEPT_HEAD: usize = 256 << 10;
const KEPT_TAIL: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Output<'a> {
    secrets: Arc<Secrets>,
    log: Option<Log<'a>>,
    on_line: Option<OnLine<'a>>,
    /// For each stream, the unfinished line that has not been masked yet.
    pending: [Vec<u8>; 2],
    /// The unfinished line of standard output for `on_line`, masked.
    line: Vec<u8>,
    stdout: HeadAndTail,
    both: HeadAndTail,
    asks_to_stop: bool,
}

impl<'a> Output<'a> {
    pub fn new(secrets: Arc<Secrets>, log: Option<Log<'a>>, on_line: Option<OnLine<'a>>) -> Self {
        Self {
            secrets,
            log,
            on_line,
            pending: Default::default(),
            line: Vec::new(),
            stdout: HeadAndTail::default(),
            both: HeadAndTail::default(),
            asks_to_stop: false,
        }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let pending = &mut self.pending[stream as usize];
        pending.extend_from_slice(bytes);
        let ready = match bytes.rfind_byte(b'\n') {
            Some(newline) => pending.len() - bytes.len() + newline + 1,
            None if pending.len() > LONGEST_PENDING => self.secrets.safe_cut(pending),
            None => return,
        };
        self.release(stream, ready);
    }

    pub fn asks_to_stop(&self) -> bool {
        self.asks_to_stop
    }

    /// Standard output, and both streams.
    pub fn finish(&mut self) -> (String, String) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.release(stream, self.pending[stream as usize].len());
        }
        if !self.line.is_empty() {
            self.end_line();
        }
        (self.stdout.text(), self.both.text())
    }

    fn release(&mut self, stream: Stream, length: usize) {
        let pending = &mut self.pending[stream as usize];
        let text = self.secrets.mask(&pending[..length]);
        pending.drain(..length);
        self.both.push(&text);
        if let Some(log) = &mut self.log {
            log.append(&text);
        }
        if stream == Stream::Stderr {
            return;
        }
        self.stdout.push(&text);
        if self.on_line.is_some() {
            for piece in text.lines_with_terminator() {
                self.line
                    .extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - self.line.len())]);
                if piece.ends_with(b"\n") {
                    self.end_line();
                }
            }
        }
    }

    fn end_line(&mut self) {
        if !self.asks_to_stop
            && let Some(on_line) = &mut self.on_line
        {
            self.asks_to_stop =
                on_line(self.line.strip_suffix(b"\n").unwrap_or(&self.line)).is_break();
        }
        self.line.clear();
    }
}

/// The start and the end of a text of any length.
#[derive(Default)]
struct HeadAndTail {
    bytes: Vec<u8>,
    left_out: usize,
}

impl HeadAndTail {
    fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        if self.bytes.len() > KEPT_HEAD + 3 * KEPT_TAIL {
            self.left_out += self
                .bytes
                .drain(KEPT_HEAD..self.bytes.len() - KEPT_TAIL)
                .len();
        }
    }

    fn text(&self) -> String {
        if self.left_out == 0 {
            return String::from_utf8_lossy(&self.bytes).into_owned();
        }
        let (head, tail) = self.bytes.split_at(KEPT_HEAD);
        format!(
            "{}{}{}",
            head.as_bstr(),
            gap(self.left_out as u64),
            tail.as_bstr()
        )
    }
}
