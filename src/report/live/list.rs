//! The units, those under way first, with a cursor that stays on its unit as they move.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use unicode_width::UnicodeWidthStr;

use super::activity::Activity;
use super::draw::{fit_name, rule, span};
use super::keys::Key;
use crate::model::text::one_line;
use crate::model::{Progress, State, UnitId};
use crate::report::data::board::reason;
use crate::report::text::color::Tone;
use crate::report::text::figures::{millis_between, stopwatch};
use crate::report::text::status::detail;

type Row<'a> = &'a (UnitId, Progress);

#[derive(Default)]
pub struct List {
    pub filter: String,
    /// None until the user chooses: the cursor then rests on the first row.
    chosen: Option<UnitId>,
    top: usize,
    height: usize,
}

impl List {
    pub fn press(&mut self, key: Key, activity: &Activity) {
        let rows = self.rows(activity);
        if let Some(to) = key.moves(
            self.cursor(&rows),
            rows.len().saturating_sub(1),
            self.height,
        ) {
            self.chosen = rows.get(to).map(|(unit, _)| unit.clone());
        }
    }

    /// The unit under the cursor, which from now on stays on it.
    pub fn hold(&mut self, activity: &Activity) -> Option<UnitId> {
        let rows = self.rows(activity);
        self.chosen = rows.get(self.cursor(&rows)).map(|(unit, _)| unit.clone());
        self.chosen.clone()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, activity: &Activity, now: Timestamp) {
        self.height = usize::from(area.height.saturating_sub(1));
        let rows = self.rows(activity);
        let cursor = self.cursor(&rows);
        self.top = self
            .top
            .max((cursor + 1).saturating_sub(self.height))
            .min(cursor)
            .min(rows.len().saturating_sub(self.height));
        let shown = &rows[self.top..rows.len().min(self.top + self.height)];

        let title = if self.filter.is_empty() {
            "Units".to_owned()
        } else {
            format!("Units matching {}", self.filter)
        };
        let note = match shown.len() {
            0 => "none".to_owned(),
            all if all == rows.len() => String::new(),
            some => format!("{}–{} of {}", self.top + 1, self.top + some, rows.len()),
        };
        let longest = shown
            .iter()
            .map(|(unit, _)| unit.as_str().width())
            .max()
            .unwrap_or(0);
        let name_width = longest.min(usize::from(area.width) * 3 / 8);
        let lines = shown
            .iter()
            .zip(self.top..)
            .map(|(row, place)| line(row, place == cursor, name_width, activity, now));
        frame.render_widget(
            [rule(&title, &note, area.width)]
                .into_iter()
                .chain(lines)
                .collect::<Text>(),
            area,
        );
    }

    /// A plan that fits on the screen keeps its order, so that nothing jumps.
    fn rows<'a>(&self, activity: &'a Activity) -> Vec<Row<'a>> {
        let filter = self.filter.to_lowercase();
        let matches = |(unit, progress): &Row| {
            filter.is_empty()
                || (filter.len() > 2 && progress.state.name().starts_with(&filter))
                || unit.as_str().to_lowercase().contains(&filter)
        };
        let mut rows: Vec<_> = activity.board.units.iter().filter(matches).collect();
        if rows.len() > self.height {
            rows.sort_by_cached_key(|(unit, progress)| match progress.state {
                State::Merged | State::Unchanged | State::Reverted => 6,
                State::Pending => 5,
                State::Blocked => 4,
                State::Rejected => 1,
                _ if activity.running(unit).is_some() => 0,
                _ if progress.reason.is_some() => 2,
                _ => 3,
            });
        }
        rows
    }

    fn cursor(&self, rows: &[Row]) -> usize {
        self.chosen
            .as_ref()
            .and_then(|chosen| rows.iter().position(|(unit, _)| unit == chosen))
            .unwrap_or(0)
    }
}

fn line(
    (unit, progress): Row,
    is_chosen: bool,
    name_width: usize,
    activity: &Activity,
    now: Timestamp,
) -> Line<'static> {
    let name = fit_name(unit, name_width);
    let gap = " ".repeat(name_width.saturating_sub(name.width()) + 2);
    let mut spans = vec![
        span(Tone::Strong, if is_chosen { "›" } else { " " }),
        span(Tone::of(progress.state), format!("{:<10}", progress.state)),
        if is_chosen {
            name.reversed()
        } else {
            name.into()
        },
        gap.into(),
    ];
    match activity.running(unit) {
        Some(running) => {
            let agent = running
                .agent
                .as_ref()
                .map(|agent| format!("{agent} "))
                .unwrap_or_default();
            let attempt = if progress.attempts() > 1 {
                format!("#{} ", progress.attempts())
            } else {
                String::new()
            };
            spans.push(
                format!(
                    "{agent}{attempt}{}  ",
                    stopwatch(millis_between(running.since, now))
                )
                .into(),
            );
            spans.extend(
                activity
                    .activity
                    .get(unit)
                    .map(|activity| span(Tone::Quiet, one_line(activity, 300))),
            );
        }
        None if progress.reason.is_some() => spans.push(reason(progress).into()),
        None => spans.push(span(Tone::Quiet, detail(progress))),
    }
    spans.into()
}
