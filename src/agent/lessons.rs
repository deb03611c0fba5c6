//! Which of a reviewer's lessons are worth a person's time.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::strict_object;
use crate::model::text::one_line;
use crate::model::{Lesson, LessonKind};

const MOST_PER_REVIEW: usize = 3;
const MOST_PER_PLAN: usize = 30;
const MOST_CHARACTERS: usize = 400;

/// A bounded number of lessons, without repeats. Those that most reviews taught come first.
pub fn distinct_lessons(all: impl IntoIterator<Item = Lesson>) -> Vec<Lesson> {
    // Comparing each lesson with all before it would be quadratic in a plan of thousands.
    const MOST_CANDIDATES: usize = 20 * MOST_PER_PLAN;
    let mut candidates: Vec<(Lesson, BTreeSet<String>, usize)> = Vec::new();
    for lesson in all {
        let words = words(&lesson.text);
        if let Some((_, _, times)) = candidates
            .iter_mut()
            .find(|(_, known, _)| alike(known, &words))
        {
            *times += 1;
        } else if !words.is_empty() && candidates.len() < MOST_CANDIDATES {
            candidates.push((lesson, words, 1));
        }
    }
    candidates.sort_by_key(|(_, _, times)| std::cmp::Reverse(*times));
    candidates
        .into_iter()
        .take(MOST_PER_PLAN)
        .map(|(lesson, ..)| lesson)
        .collect()
}

#[derive(Deserialize)]
struct Offered {
    kind: LessonKind,
    text: String,
    #[serde(default)]
    recurs: bool,
    #[serde(default)]
    costly: bool,
    #[serde(default)]
    hidden: bool,
}

/// Those of a verdict's lessons for which two of the three tests hold. A malformed one is dropped: it is
/// no reason to pay for another review.
pub(super) fn kept(offered: &Value) -> Vec<Lesson> {
    let worthy = (offered.as_array().into_iter().flatten())
        .filter_map(|lesson| Offered::deserialize(lesson).ok())
        .filter(|lesson| {
            u8::from(lesson.recurs) + u8::from(lesson.costly) + u8::from(lesson.hidden) >= 2
        })
        .map(|lesson| Lesson {
            kind: lesson.kind,
            text: one_line(&lesson.text, MOST_CHARACTERS),
        });
    distinct_lessons(worthy)
        .into_iter()
        .take(MOST_PER_REVIEW)
        .collect()
}

pub(super) fn schema() -> Value {
    strict_object(json!({
        "kind": {"type": "string", "enum": ["pattern", "trap", "missing_rule", "outdated_rule"]},
        "text": {"type": "string"},
        "recurs": {"type": "boolean"},
        "costly": {"type": "boolean"},
        "hidden": {"type": "boolean"},
    }))
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Reviewers reword a lesson each time, so four fifths of the words in common count as the same.
fn alike(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    let common = one.intersection(other).count();
    common * 5 >= (one.len() + other.len() - common) * 4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_merged_and_rise_above_the_bound() {
        let lesson = |text: String| Lesson {
            kind: LessonKind::Trap,
            text,
        };
        let singles = (0..100).map(|n| format!("lesson {n}"));
        let repeated = [
            "Import with the .js suffix, even in TypeScript.",
            "import with a .js suffix even in the typescript",
        ];
        let kept = distinct_lessons(singles.chain(repeated.map(str::to_owned)).map(lesson));
        assert_eq!(kept.len(), MOST_PER_PLAN);
        assert_eq!(kept[0].text, repeated[0]);
        assert_eq!(kept[1].text, "lesson 0");
    }
}
