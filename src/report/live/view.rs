//! What the user is looking at, and what each key does to that.

use std::ops::ControlFlow;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Text};

use super::action::{Action, Next};
use super::activity::Activity;
use super::details::DetailView;
use super::draw::{rule, span};
use super::keys::Key;
use super::list::List;
use super::{Feed, Topic, Viewer, header};
use crate::report::text::color::Tone;
use crate::report::text::figures::clock;

const ACTIONS: [(&str, &str); 4] = [
    ("a", "approve"),
    ("m", "answer, hint or send back"),
    ("r", "rerun"),
    ("c", "cancel"),
];

pub struct View {
    seat: Viewer,
    activity: Activity,
    list: List,
    sheet: Option<DetailView>,
    is_typing: bool,
    action: Option<Action>,
    /// What came of the last key. It is shown until the next.
    notice: Option<String>,
}

impl View {
    pub fn new(seat: Viewer) -> Self {
        Self {
            seat,
            activity: Activity::new(),
            list: List::default(),
            sheet: None,
            is_typing: false,
            action: None,
            notice: None,
        }
    }

    /// Returns whether there is anything new to see.
    pub fn update(&mut self, source: &mut dyn Feed) -> std::io::Result<bool> {
        let update = source.update()?;
        let is_stale = self.sheet.as_ref().is_some_and(|sheet| {
            let is_growing =
                sheet.topic == Topic::Log && self.activity.running(&sheet.unit).is_some();
            is_growing || update.changed.iter().any(|(unit, _)| *unit == sheet.unit)
        });
        let is_news = self.activity.apply(update);
        let has_grown = self
            .sheet
            .as_mut()
            .filter(|_| is_stale)
            .is_some_and(|sheet| sheet.read(&self.activity, source));
        Ok(is_news || has_grown)
    }

    /// Whether the screen changes with time alone.
    pub fn is_ticking(&self) -> bool {
        self.activity.board.live && self.sheet.is_none()
    }

    pub fn press(&mut self, key: Key, source: &dyn Feed) -> ControlFlow<()> {
        self.notice = None;
        if self.action.is_some() {
            self.go_on_with_action(key, source);
            return ControlFlow::Continue(());
        }
        let topic = match key {
            Key::Enter | Key::Char('w') => Some(Topic::Why),
            Key::Char('l') => Some(Topic::Log),
            Key::Char('d') => Some(Topic::Diff),
            _ => None,
        };
        match (key, topic, &mut self.sheet) {
            _ if self.is_typing => self.type_filter(key),
            (Key::Char(key), ..) if Action::KEYS.contains(&key) => self.begin_action(key),
            (_, Some(topic), sheet) => {
                let unit = sheet
                    .take()
                    .map(|sheet| sheet.unit)
                    .or_else(|| self.list.hold(&self.activity));
                *sheet = unit.map(|unit| DetailView::open(unit, topic, &self.activity, source));
            }
            (Key::Escape | Key::Char('q'), _, Some(_)) => self.sheet = None,
            (_, _, Some(sheet)) => sheet.press(key),
            (Key::Char('q'), ..) => return ControlFlow::Break(()),
            (Key::Char('/'), ..) => self.is_typing = true,
            (Key::Escape, ..) => self.list = List::default(),
            _ => self.list.press(key, &self.activity),
        }
        ControlFlow::Continue(())
    }

    fn begin_action(&mut self, key: char) {
        if !self.activity.board.live {
            self.notice = Some("No run is going on. Press enter for what to type.".to_owned());
            return;
        }
        let shown = self.sheet.as_ref().map(|sheet| sheet.unit.clone());
        if let Some(unit) = shown.or_else(|| self.list.hold(&self.activity))
            && let Some(progress) = self.activity.progress(&unit)
        {
            match Action::begin(key, unit, progress) {
                Ok(action) => self.action = Some(action),
                Err(why) => self.notice = Some(why),
            }
        }
    }

    fn go_on_with_action(&mut self, key: Key, source: &dyn Feed) {
        let Some(mut action) = self.action.take() else {
            return;
        };
        match action.press(key) {
            Next::Wait => self.action = Some(action),
            Next::Drop => {}
            Next::Send(request) => {
                let sent = source.send(&action.unit, &request);
                self.notice = sent.err().map(|error| error.to_string());
            }
        }
    }

    fn type_filter(&mut self, key: Key) {
        match key {
            Key::Char(letter) => self.list.filter.push(letter),
            Key::Backspace => _ = self.list.filter.pop(),
            Key::Escape => {
                self.list = List::default();
                self.is_typing = false;
            }
            _ => self.is_typing = false,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, now: Timestamp) {
        let steering = self.steering(frame.area().width.into());
        let footer: Text = steering.into_iter().chain([self.help()]).collect();
        let height = Constraint::Length(u16::try_from(footer.height()).unwrap_or(1));
        let [body, foot] = Layout::vertical([Constraint::Fill(1), height]).areas(frame.area());
        frame.render_widget(footer, foot);
        if let Some(sheet) = &mut self.sheet {
            return sheet.draw(frame, body);
        }
        let head = header::lines(&self.activity, body.width.into(), now);
        let troubles = self.troubles(usize::from(body.height / 6), body.width);
        let length = |lines: &[Line]| Constraint::Length(u16::try_from(lines.len()).unwrap_or(0));
        let [top, middle, bottom] =
            Layout::vertical([length(&head), Constraint::Fill(1), length(&troubles)]).areas(body);
        frame.render_widget(Text::from(head), top);
        frame.render_widget(Text::from(troubles), bottom);
        self.list.draw(frame, middle, &self.activity, now);
    }

    fn troubles(&self, most: usize, width: u16) -> Vec<Line<'static>> {
        let all = &self.activity.run.troubles;
        let rows = all
            .iter()
            .skip(all.len().saturating_sub(most))
            .map(|(at, news)| {
                let unit = news.unit.as_ref().map(|unit| {
                    format!("{}  ", super::draw::fit_name(unit, usize::from(width / 3)))
                });
                let time = span(Tone::Quiet, format!(" {} ", clock(*at)));
                let label = span(news.tone, format!("{:<8}", news.label));
                Line::from(vec![
                    time,
                    label,
                    span(Tone::Strong, unit.unwrap_or_default()),
                    news.text.clone().into(),
                ])
            });
        let heading = (rows.len() > 0).then(|| rule("Latest trouble", "", width));
        heading.into_iter().chain(rows).collect()
    }

    /// The line about what the user can ask of the run.
    fn steering(&self, width: usize) -> Option<Line<'static>> {
        let action = self.action.as_ref().map(|action| action.line(width));
        match action.or_else(|| self.notice.clone()) {
            Some(text) => Some(span(Tone::Warning, format!(" {text}")).into()),
            None => self.activity.board.live.then(|| key_list(&ACTIONS)),
        }
    }

    fn help(&self) -> Line<'static> {
        if self.is_typing {
            let hint = span(
                Tone::Quiet,
                "  a name or a state; enter keeps it, esc drops it",
            );
            return Line::from(vec![format!(" /{}▏", self.list.filter).into(), hint]);
        }
        let leave: &[_] = match (&self.sheet, self.seat) {
            (Some(_), _) => &[("esc", "back")],
            (None, Viewer::Run) => &[("/", "find"), ("q", "plain lines"), ("^C", "stop")],
            (None, Viewer::Watcher) => &[("/", "find"), ("q", "quit")],
        };
        let looking = [
            ("↑↓", "move"),
            ("enter", "why"),
            ("l", "log"),
            ("d", "diff"),
        ];
        key_list(&[&looking, leave].concat())
    }
}

fn key_list(keys: &[(&str, &str)]) -> Line<'static> {
    let entry = |(key, what): &(&str, &str)| {
        [
            span(Tone::Strong, format!(" {key}")),
            span(Tone::Quiet, format!(" {what} ")),
        ]
    };
    keys.iter().flat_map(entry).collect()
}
