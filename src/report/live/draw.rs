//! Small parts of the screen.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::model::UnitId;
use crate::report::text::color::Tone;

/// crossterm leaves out the colours under `NO_COLOR`.
pub fn span(tone: Tone, text: impl Into<Cow<'static, str>>) -> Span<'static> {
    let style = Style::new();
    let style = match tone {
        Tone::Good => style.green(),
        Tone::Bad => style.red(),
        Tone::Warning => style.yellow(),
        Tone::Busy => style.cyan(),
        Tone::Quiet => style.dim(),
        Tone::Strong => style.bold(),
    };
    Span::styled(text, style)
}

/// A line across the screen, with a title at its start and a note at its end.
pub fn rule(title: &str, note: &str, width: u16) -> Line<'static> {
    let note = if note.is_empty() {
        String::new()
    } else {
        format!(" {note} ─")
    };
    let bar = "─".repeat(usize::from(width).saturating_sub(title.width() + note.width() + 3));
    Line::from(vec![
        span(Tone::Quiet, "─ "),
        span(Tone::Strong, title.to_owned()),
        span(Tone::Quiet, format!(" {bar}{note}")),
    ])
}

/// The id in at most `width` columns. Most of its end is kept, where the paths of a `for_each` differ.
pub fn fit_name(unit: &UnitId, width: usize) -> String {
    let name = unit.as_str();
    if name.width() <= width {
        return name.to_owned();
    }
    let (start, used) = name.unicode_truncate(
        name.find(':')
            .map_or(width, |colon| colon + 1)
            .min(width / 3),
    );
    format!(
        "{start}…{}",
        name.unicode_truncate_start(width.saturating_sub(used + 1))
            .0
    )
}
