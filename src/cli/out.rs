//! Standard output and error. A closed pipe or terminal is no reason to stop, so failed writes are dropped.

use std::io::Write;

use anstyle::AnsiColor;

use crate::model::text::printable;
use crate::state::Error;

/// Text for people, ended by one newline. Its colours are dropped off a terminal and under `NO_COLOR`.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(
        anstream::stdout().lock(),
        "{}",
        text.as_ref().trim_end_matches('\n')
    );
}

/// Bytes for programs, as they are.
pub fn raw(bytes: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush());
}

/// Text for people that must stay out of a command's result.
pub fn aside(text: impl AsRef<str>) {
    let _ = writeln!(
        anstream::stderr().lock(),
        "{}",
        text.as_ref().trim_end_matches('\n')
    );
}

pub fn error(error: &Error) {
    let [red, cyan] = [AnsiColor::Red, AnsiColor::Cyan].map(|colour| colour.on_default().bold());
    match error {
        Error::Plan(problems) => aside(problems.render(true)),
        other => aside(format!(
            "{red}error{red:#}: {}",
            printable(&other.to_string())
        )),
    }
    if let Error::Refused { hint, .. } = error {
        aside(format!("{cyan}help{cyan:#}: {}", printable(hint)));
    }
}
