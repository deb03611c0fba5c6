//! No input may panic the readers, or the rendering of their errors.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const PIECES: [&str; 78] = [
    "` and `",
    " but not ",
    " may change",
    "# Expected: ",
    "\n### Rollback\n",
    "`grep é | x` is empty",
    "\n",
    "\n\n",
    "\r",
    "\t",
    "    ",
    " ",
    "- ",
    "  - ",
    "1. ",
    "> ",
    "# ",
    "## Outputs\n",
    "## Forbidden\n",
    "## Acceptance\n",
    "**Goal:**",
    "---\n",
    "+++\n",
    "`",
    "```",
    "```sh\n",
    "~~~",
    "<!--",
    "-->",
    "|",
    "|-|-|\n",
    "*",
    "**",
    "_",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    ";",
    ".",
    "..",
    "/",
    "\\",
    "!",
    "'",
    "\"",
    "$",
    "$(",
    "${",
    "$((",
    "<<E\n",
    "&&",
    "case ",
    "if ",
    "{{item}}",
    "{{stem}}",
    "{{",
    "（",
    "）",
    "：",
    "。",
    "“",
    "中",
    "é",
    "İ",
    "🚫",
    "\u{a0}",
    "\u{2028}",
    "\u{1b}",
    "except ",
    "src/",
    "grep -c x ",
    "=",
    "---\nfor_each: src/*.js\n---\n",
];

fn mutated(seeds: Vec<String>) -> impl Strategy<Value = String> {
    let edit = (
        any::<Index>(),
        0..6usize,
        prop::collection::vec(select(&PIECES[..]), 0..4),
    );
    (select(seeds), prop::collection::vec(edit, 1..12)).prop_map(|(mut text, edits)| {
        for (at, cut, pieces) in edits {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(
                start..text.ceil_char_boundary(start + cut.saturating_sub(3)),
                &pieces.concat(),
            );
        }
        text
    })
}

fn markdown_seeds() -> Vec<String> {
    let each = |shape: &&str| {
        format!(
            "---\nfor_each: ['src/*.js']\n---\n{}",
            shape
                .replace("tsc", "tsc {{item}}")
                .replace("upload", "{{stem}}")
        )
    };
    super::markdown::SHAPES
        .iter()
        .flat_map(|shape| [shape.to_string(), each(shape)])
        .collect()
}

fn toml_seeds() -> Vec<String> {
    let each = "for_each = ['src/*.js', '!x']\ninputs = ['{{dir}}/*.js']\noutputs = '''src/{{stem}}.{js,ts} (words)'''\nacceptance = '''test -f \"{{item}}\" && echo $(cat {{name}})'''";
    vec![
        super::settings::FULL.to_owned() + &contract("a", each),
        contract("a", each) + &contract("b", "depends_on = 'a'"),
    ]
}

fn exercise(loaded: Result<Plan, String>) -> Result<(), TestCaseError> {
    match loaded {
        Ok(plan) => {
            prop_assert!(plan.units.iter().all(|unit| !unit.text().is_empty()
                && !unit.outputs.is_empty()
                && !unit.acceptance.is_empty()))
        }
        Err(error) => prop_assert!(
            error.starts_with("error: ") && !error.contains('\u{1b}'),
            "{error:?}"
        ),
    }
    Ok(())
}

#[test]
fn what_longer_searches_found_stays_fixed() {
    let found = [
        "## Outputs\n\n<!--\n中中\n中中-->a\n## Inputs\n<!--\n\n中中-->a",
        "## Inputs\n<!--\n\n   \u{a0}-->$a\n",
    ];
    found
        .into_iter()
        .for_each(|text| exercise(Fixture::new().markdown(text)).unwrap());
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn markdown_is_read_whole_or_refused(text in mutated(markdown_seeds())) {
        exercise(Fixture::new().markdown(text))?;
    }

    #[test]
    fn toml_is_read_whole_or_refused(text in mutated(toml_seeds())) {
        exercise(Fixture::new().load(&text))?;
    }
}
