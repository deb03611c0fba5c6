//! Puts lessons into a file, and that file into the plan's `context`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use crate::model::Lesson;
use crate::plan::Settings;
use crate::report::lesson_line;
use crate::state::{Error, Result};

/// The variant that a plan gets, with its first, to compare that one with.
const BASELINE: &str = "baseline";

pub struct Added {
    pub file: PathBuf,
    /// How many of the lessons the file did not have yet.
    pub new: usize,
}

/// With a `variant`, only that variant's workers get the lessons. It is made if the plan lacks it.
pub fn add_lessons(
    root: &Path,
    settings: &Settings,
    lessons: &[Lesson],
    variant: Option<&str>,
) -> Result<Added> {
    let plan = &settings.path;
    let name = match variant {
        Some(variant) if !crate::plan::is_slug(variant) => {
            return Err(Error::refused(
                format!("`{variant}` cannot be a variant's name"),
                "use letters, digits, `-`, `_` and `.`",
            ));
        }
        Some(variant) => format!("{}.{variant}.lessons.md", settings.name),
        None => format!("{}.lessons.md", settings.name),
    };
    let cannot_edit = |why: String| {
        Error::refused(
            format!("cannot add to {}: {why}", plan.display()),
            "`fanout check` says what is wrong with a plan, and `fanout init` writes one",
        )
    };
    let old = fs::read_to_string(plan).map_err(|error| cannot_edit(error.to_string()))?;
    let mut edited = with_context(&old, &name, variant).map_err(cannot_edit)?;
    if old.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }

    // A `context` file is looked for at the repository's root first.
    let at_root = Some(root.join(&name)).filter(|file| file.exists());
    let file = at_root.unwrap_or_else(|| plan.with_file_name(&name));
    let mut text = match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            format!("# Lessons from {}\n\n", settings.name)
        }
        read => read?,
    };
    let mut new = 0;
    for lesson in lessons {
        if !text.contains(&lesson.text) {
            text.extend((!text.ends_with('\n')).then_some('\n'));
            text += &(lesson_line(lesson) + "\n");
            new += 1;
        }
    }
    fs::write(&file, text)?;
    fs::write(plan, edited)?;
    Ok(Added { file, new })
}

/// The plan's text with `file` in a `context`. Its comments and layout stay.
fn with_context(
    plan: &str,
    file: &str,
    variant: Option<&str>,
) -> std::result::Result<String, String> {
    let mut plan = plan
        .parse::<DocumentMut>()
        .map_err(|it| it.message().to_owned())?;
    let plans_context = plan.get("context").cloned();
    let table: &mut dyn TableLike = match variant {
        None => plan.as_table_mut(),
        Some(name) => {
            let mut no_heading = Table::new();
            no_heading.set_implicit(true);
            let variants = plan.entry("variants").or_insert(Item::Table(no_heading));
            let variants = variants
                .as_table_like_mut()
                .ok_or("`variants` is not a table")?;
            if variants.is_empty() {
                variants.insert(BASELINE, toml_edit::table());
            }
            let variant = variants.entry(name).or_insert(toml_edit::table());
            variant
                .as_table_like_mut()
                .ok_or("the variant is not a table")?
        }
    };
    let no_files = || toml_edit::value(Array::new());
    let context = table
        .entry("context")
        .or_insert(plans_context.unwrap_or_else(no_files));
    if let Some(only) = context.as_str() {
        let decor = context.as_value().map(|value| value.decor().clone());
        let mut list = Array::from_iter([only]);
        *list.decor_mut() = decor.unwrap_or_default();
        *context = toml_edit::value(list);
    }
    let files = context.as_array_mut().ok_or("`context` is not a list")?;
    if !files.iter().any(|listed| listed.as_str() == Some(file)) {
        files.push(file);
    }
    Ok(plan.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_keeps_its_comments() {
        let plan = "# Mine\ncontext = \"a.md\" # rules\n\n[limits]\ntokens = 5\n";
        let edited = with_context(plan, "b.md", None).unwrap();
        assert_eq!(edited, plan.replace("\"a.md\"", "[\"a.md\", \"b.md\"]"));
        assert_eq!(with_context(&edited, "b.md", None).unwrap(), edited);
    }

    #[test]
    fn a_variant_starts_from_the_plans_context() {
        for plan in ["context = ['a.md']\n", "context = 'a.md'\nvariants = {}\n"] {
            let edited: toml::Table = with_context(plan, "b.md", Some("new"))
                .unwrap()
                .parse()
                .unwrap();
            let expected = toml::toml! { baseline = {} new = { context = ["a.md", "b.md"] } };
            assert_eq!(edited["variants"], expected.into());
        }
    }
}
