//! One unit's story, log or diff, over the whole screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Text};
use unicode_width::UnicodeWidthChar;

use super::activity::Activity;
use super::draw::{fit_name, rule, span};
use super::keys::Key;
use super::{Feed, Topic};
use crate::model::UnitId;
use crate::model::text::printable;
use crate::report::text::show::diff_tone;

pub struct DetailView {
    pub unit: UnitId,
    pub topic: Topic,
    text: String,
    /// The text as last laid out, and for what width.
    rows: (Vec<Line<'static>>, Option<u16>),
    /// None keeps to the end, as a log grows.
    top: Option<usize>,
    height: usize,
}

impl DetailView {
    pub fn open(unit: UnitId, topic: Topic, activity: &Activity, source: &dyn Feed) -> Self {
        let top = (topic != Topic::Log).then_some(0);
        let mut sheet = Self {
            unit,
            topic,
            text: String::new(),
            rows: (Vec::new(), None),
            top,
            height: 0,
        };
        sheet.read(activity, source);
        sheet
    }

    /// Returns whether the text has changed.
    pub fn read(&mut self, activity: &Activity, source: &dyn Feed) -> bool {
        let text = activity
            .progress(&self.unit)
            .map(|progress| source.sheet(&self.unit, progress, self.topic));
        let text = text
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| "There is nothing to show yet.".to_owned());
        let has_changed = text != self.text;
        if has_changed {
            self.text = text;
            self.rows.1 = None;
        }
        has_changed
    }

    pub fn press(&mut self, key: Key) {
        let last = self.last_top();
        if let Some(to) = key.moves(self.top.unwrap_or(last), last, self.height) {
            self.top = (to < last || self.topic != Topic::Log).then_some(to);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        if self.rows.1 != Some(area.width) {
            let text = printable(&self.text).replace('\t', "    ");
            self.rows = (
                text.lines()
                    .flat_map(|line| self.wrap(line, area.width.into()))
                    .collect(),
                Some(area.width),
            );
        }
        self.height = usize::from(area.height.saturating_sub(1));
        let rows = &self.rows.0;
        let top = self.top.unwrap_or(usize::MAX).min(self.last_top());
        let shown = &rows[top..rows.len().min(top + self.height)];
        let topic = match self.topic {
            Topic::Why => "Why",
            Topic::Log => "Log",
            Topic::Diff => "Diff",
        };
        let title = format!(
            "{topic}: {}",
            fit_name(&self.unit, usize::from(area.width.saturating_sub(32)))
        );
        let note = if shown.len() < rows.len() {
            format!("{}–{} of {}", top + 1, top + shown.len(), rows.len())
        } else {
            String::new()
        };
        frame.render_widget(
            [rule(&title, &note, area.width)]
                .into_iter()
                .chain(shown.iter().cloned())
                .collect::<Text>(),
            area,
        );
    }

    fn last_top(&self) -> usize {
        self.rows.0.len().saturating_sub(self.height)
    }

    fn wrap(&self, line: &str, width: usize) -> Vec<Line<'static>> {
        let mut rows = Vec::new();
        let mut row = String::new();
        let mut used = 0;
        for letter in line.chars() {
            let needs = letter.width().unwrap_or(0);
            if used + needs > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(letter);
            used += needs;
        }
        let tone = diff_tone(line).filter(|_| self.topic == Topic::Diff);
        let styled = |row: String| match tone {
            Some(tone) => span(tone, row).into(),
            None => row.into(),
        };
        rows.into_iter().chain([row]).map(styled).collect()
    }
}
