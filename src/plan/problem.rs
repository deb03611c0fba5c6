//! What is wrong with a plan: errors and warnings, collected in one pass and shown together.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indexmap::IndexMap;

use super::fix::{self, Fix};
use super::source::Place;
use crate::model::text::{count, one_line, printable};

const MAX_SHOWN: usize = 100;

pub(super) const HISTORY_LOST: &str =
    "this clone lacks the commit at which this `for_each` was first matched";

#[derive(Debug, Default)]
pub struct Problems {
    errors: Box<Diagnostics>,
    warnings: Box<Diagnostics>,
}

/// A fault in a `for_each` recurs for each unit with the same place and hint, and is reported once.
type Diagnostics = IndexMap<(Option<(usize, Range<usize>)>, String), Diagnostic>;

#[derive(Debug)]
struct Diagnostic {
    message: String,
    place: Option<Place>,
    hint: String,
    repeats: usize,
    fix: Option<Fix>,
}

/// A fault found by code that does not know where its input was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    pub hint: String,
}

impl Fault {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: hint.into(),
        }
    }
}

impl Problems {
    /// Each error with its lines and its hint, file by file.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let mut errors: Vec<_> = self.errors.values().collect();
        errors.sort_by_key(|error| {
            error
                .place
                .as_ref()
                .map(|place| (&place.source.name, place.span.start))
        });
        let mut parts: Vec<_> = errors
            .iter()
            .take(MAX_SHOWN)
            .map(|error| error.render(&renderer))
            .collect();
        match errors.len() {
            0 | 1 => {}
            all @ ..=MAX_SHOWN => parts.push(format!("The plan has {}.", count(all, "error"))),
            all => parts.push(format!(
                "The plan has {all} errors; these are the first {MAX_SHOWN}."
            )),
        }
        let fixable = errors.iter().filter(|error| error.fix.is_some()).count();
        if fixable > 0 {
            let errors = count(fixable, "error");
            parts.push(format!("`fanout check --fix` can correct {errors}."));
        }
        parts.join("\n\n")
    }

    /// Whether the only error is that this clone lacks the history to match a `for_each`.
    pub fn only_lack_the_lock(&self) -> bool {
        self.errors
            .values()
            .all(|error| error.message == HISTORY_LOST)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Whether further errors will not be shown, so that slow searches for hints can be skipped.
    pub(super) fn is_full(&self) -> bool {
        self.errors.len() >= MAX_SHOWN
    }

    pub(super) fn append(&mut self, other: Self) {
        self.errors.extend(*other.errors);
        self.warnings.extend(*other.warnings);
    }

    pub(super) fn add(
        &mut self,
        place: &Place,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        note(
            &mut self.errors,
            Some(place),
            Fault::new(message, hint),
            None,
        );
    }

    pub(super) fn add_fixable(
        &mut self,
        place: &Place,
        message: impl Into<String>,
        hint: impl Into<String>,
        fix: Option<Fix>,
    ) {
        note(
            &mut self.errors,
            Some(place),
            Fault::new(message, hint),
            fix,
        );
    }

    pub(super) fn has_error_at(&self, place: &Place) -> bool {
        let mut places = self
            .errors
            .values()
            .rev()
            .take(MAX_SHOWN)
            .filter_map(|it| it.place.as_ref());
        places.any(|it| Arc::ptr_eq(&it.source, &place.source) && it.span == place.span)
    }

    /// Makes the rewrites that have one right answer, and describes each in a line.
    pub fn apply_fixes(&self) -> std::io::Result<Vec<String>> {
        let made = fix::apply(self.errors.values().filter_map(|it| it.fix.as_ref()))?;
        let line = |fix: &Fix| format!("{}: {}", fix.place, one_line(&fix.replacement, 200));
        Ok(made.iter().map(line).collect())
    }

    /// For a fault of a whole file, which the message names.
    pub(super) fn add_unplaced(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        note(&mut self.errors, None, Fault::new(message, hint), None);
    }

    pub(super) fn warn(
        &mut self,
        place: &Place,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        note(
            &mut self.warnings,
            Some(place),
            Fault::new(message, hint),
            None,
        );
    }

    /// The value, or else nothing, with the fault recorded at `place`.
    pub(super) fn take<T>(&mut self, place: &Place, result: Result<T, Fault>) -> Option<T> {
        result
            .map_err(|fault| note(&mut self.errors, Some(place), fault, None))
            .ok()
    }

    /// The warnings, one line each, if there is no error.
    pub(super) fn into_warnings(self) -> Result<Vec<String>, Self> {
        if !self.is_empty() {
            return Err(self);
        }
        let mut lines: Vec<_> = self
            .warnings
            .values()
            .take(MAX_SHOWN)
            .map(Diagnostic::line)
            .collect();
        if self.warnings.len() > MAX_SHOWN {
            lines.push(format!(
                "and {} more warnings",
                self.warnings.len() - MAX_SHOWN
            ));
        }
        Ok(lines)
    }
}

fn note(diagnostics: &mut Diagnostics, place: Option<&Place>, fault: Fault, fix: Option<Fix>) {
    let Fault { message, hint } = fault;
    let position = place.map(|place| (Arc::as_ptr(&place.source).addr(), place.span.clone()));
    let kind = if position.is_some() {
        hint.clone()
    } else {
        message.clone()
    };
    diagnostics
        .entry((position, kind))
        .and_modify(|first| first.repeats += usize::from(first.message != message))
        .or_insert(Diagnostic {
            message,
            place: place.cloned(),
            hint,
            repeats: 0,
            fix,
        });
}

impl Diagnostic {
    fn title(&self) -> String {
        match self.repeats {
            0 => printable(&self.message),
            more => format!("{} (and {more} more like it)", printable(&self.message)),
        }
    }

    fn line(&self) -> String {
        let place = self
            .place
            .as_ref()
            .map(|place| format!("{place}: "))
            .unwrap_or_default();
        one_line(&format!("{place}{}; {}", self.title(), self.hint), 600)
    }

    fn render(&self, renderer: &Renderer) -> String {
        let snippet = self.place.as_ref().map(|place| {
            // The renderer gets only this line, since the file may have 100,000.
            let text = &place.source.text;
            let start = text.floor_char_boundary(place.span.start.min(text.trim_end().len()));
            let from = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
            let to = text[start..]
                .find('\n')
                .map_or(text.len(), |newline| start + newline);
            let end = text.ceil_char_boundary(place.span.end.clamp(start, to));
            Snippet::source(&text[from..to])
                .line_start(1 + text[..from].matches('\n').count())
                .path(one_line(&place.source.name, 400))
                .annotation(AnnotationKind::Primary.span(start - from..end - from))
        });
        let group = Group::with_title(Level::ERROR.primary_title(self.title()))
            .elements(snippet)
            .element(Level::HELP.message(printable(&self.hint)));
        renderer.render(&[group])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Problems {}

/// The name that `wrong` is most likely a typo for.
pub fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let score = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let best = names
        .into_iter()
        .map(|name| (score(name), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(score, _)| *score > 0.8).map(|(_, name)| name)
}

/// "did you mean …?", or else `otherwise`.
pub fn suggest<'a>(
    wrong: &str,
    names: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    nearest(wrong, names).map_or_else(
        || otherwise.to_owned(),
        |name| format!("did you mean `{name}`?"),
    )
}
