//! The table and the sentences that the terminal and the web page share. All are plain text.

use crate::model::evaluation::{
    Comparison, Evaluation, Interval, Rate, SkillResult, SkillUse, VariantResult,
};
use crate::model::text::{count, one_line};
use crate::report::text::figures::{dollars, duration, spending, tokens};

/// The headings, and then a row for each variant.
pub fn table(evaluation: &Evaluation) -> Vec<Vec<String>> {
    let headings = [
        "Variant",
        "Passed",
        "Pass rate",
        "Stage A",
        "Review",
        "Every time",
        "Tokens/pass",
        "Time/pass",
        "Cost/pass",
    ];
    let rows = evaluation.variants.iter().map(row);
    [headings.map(str::to_owned).into()]
        .into_iter()
        .chain(rows)
        .collect()
}

fn row(variant: &VariantResult) -> Vec<String> {
    let Rate { trials, passed, .. } = variant.overall;
    let per_pass = |text: &dyn Fn(u64) -> String| match passed {
        0 => "-".to_owned(),
        passed => text(passed as u64),
    };
    vec![
        variant.name.to_string(),
        format!("{passed}/{trials}"),
        rate(&variant.overall),
        rate(&variant.stage_a),
        rate(&variant.review),
        format!("{}/{} units", variant.units_always_passed, variant.units),
        per_pass(&|passed| match variant.tokens {
            0 => "-".to_owned(),
            total => tokens(total / passed).replace(" tokens", ""),
        }),
        per_pass(&|passed| duration((variant.seconds * 1000.0) as u64 / passed)),
        per_pass(&|_| variant.cost_per_pass.map_or("unknown".to_owned(), dollars)),
    ]
}

/// "83% (55-95)".
pub fn rate(rate: &Rate) -> String {
    let [low, high] = rate.interval.map(percent);
    match rate.pass_rate {
        Some(share) => format!("{}% ({low}-{high})", percent(share)),
        None => "-".to_owned(),
    }
}

/// Headings, each with its sentences.
pub fn sections(evaluation: &Evaluation) -> Vec<(&'static str, Vec<String>)> {
    let failures = evaluation.variants.iter().filter_map(|variant| {
        let (cause, times) = variant.commonest_failure.as_ref()?;
        Some(format!("{}: {times} × {cause}", variant.name))
    });
    let mut sections = vec![
        (
            "Comparisons",
            evaluation.comparisons.iter().map(verdict).collect(),
        ),
        ("Skills", evaluation.skills.iter().flat_map(skill).collect()),
        ("Commonest failures", failures.collect::<Vec<_>>()),
    ];
    sections.retain(|(_, sentences)| !sentences.is_empty());
    sections
}

pub fn footnotes(evaluation: &Evaluation) -> Vec<String> {
    let mut notes =
        vec!["Ranges are 95% intervals. Review is of the trials that passed Stage A.".to_owned()];
    if evaluation.unfinished > 0 {
        let unfinished = count(evaluation.unfinished, "unfinished trial");
        notes.push(format!("This leaves out {unfinished}."));
    }
    notes.extend(spending(&evaluation.spent).map(|it| format!("Cost of this plan's evals: {it}.")));
    notes
}

fn verdict(comparison: &Comparison) -> String {
    let Comparison { a, b, units, .. } = comparison;
    if *units == 0 {
        return format!("{a} against {b}: cannot tell, since no unit has finished under both.");
    }
    let measured = format!(
        "{a} against {b}: {} on {}",
        points(comparison),
        count(*units, "unit")
    );
    match (&comparison.better, comparison.units_needed) {
        (Some(better), _) => format!("{measured}. {better} is better."),
        (None, Some(needed)) => format!(
            "{measured}. Cannot tell; about {needed} units would, if this difference is real."
        ),
        (None, None) => format!(
            "{measured}. Cannot tell; four times as many units would about halve the range."
        ),
    }
}

/// "+25 points (-3 to +48)".
pub fn points(comparison: &Comparison) -> String {
    let [low, high]: Interval = comparison.interval;
    let [difference, low, high] = [comparison.difference, low, high].map(percent);
    format!("{difference:+} points ({low:+} to {high:+})")
}

fn skill(skill: &SkillResult) -> Vec<String> {
    let subject = format!("{} under {}", one_line(&skill.name, 100), skill.variant);
    let mut sentences = vec![format!("{subject}: {}.", skill_use(&skill.related))];
    if let Some(unrelated) = &skill.unrelated {
        let harm = unrelated.comparison.as_ref().map(|comparison| {
            let finding = match &comparison.better {
                Some(better) if *better == skill.variant => "It helps",
                Some(_) => "It does harm",
                None => "Cannot tell whether it does harm",
            };
            format!(" {finding}: {}.", points(comparison))
        });
        let (used, harm) = (skill_use(unrelated), harm.unwrap_or_default());
        sentences.push(format!("{subject}, on unrelated units: {used}.{harm}"));
    }
    sentences
}

fn skill_use(used: &SkillUse) -> String {
    let Some(loaded) = used.loaded else {
        return "a `command` agent does not say which skills it loads".to_owned();
    };
    let mut text = format!("loaded in {loaded} of {}", count(used.trials, "trial"));
    if let (Some(overhead), Some(other)) = (used.token_overhead, &used.comparison) {
        let overhead = overhead.round() as i64;
        text += &format!("; {overhead:+} worker tokens a trial against {}", other.b);
    }
    text
}

fn percent(share: f64) -> i64 {
    (share * 100.0).round() as i64
}
