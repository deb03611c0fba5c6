//! An eval as one web page. It has no script, and its content security policy lets it load and send nothing.

use indexmap::IndexMap;

use super::words;
use crate::agent::prompt::evidence;
use crate::model::evaluation::{Evaluation, Interval, TrialResult};
use crate::model::text::{one_line, printable};
use crate::report::text::figures::{duration, spending};

const HEAD: &str = include_str!("head.html");

/// One line of a plot.
struct Estimate {
    label: String,
    value: f64,
    interval: Interval,
    in_words: String,
}

/// `diffs` has an entry for each of the evaluation's trials.
pub fn html(evaluation: &Evaluation, diffs: &[String]) -> String {
    let mut page = format!(
        "{HEAD}<h1>Eval of {}</h1>\n",
        escape(evaluation.plan.as_str())
    );
    page += &table(&words::table(evaluation));
    for note in words::footnotes(evaluation) {
        page += &format!("<p class=quiet>{}</p>\n", escape(&note));
    }

    let rates = evaluation.variants.iter().filter_map(|variant| {
        Some(Estimate {
            label: variant.name.to_string(),
            value: variant.overall.pass_rate?,
            interval: variant.overall.interval,
            in_words: words::rate(&variant.overall),
        })
    });
    page += &plot("Pass rate, in percent", 0.0, rates.collect());
    let compared = evaluation.comparisons.iter().filter(|it| it.units > 0);
    let differences = compared.map(|comparison| Estimate {
        label: format!("{} against {}", comparison.a, comparison.b),
        value: comparison.difference,
        interval: comparison.interval,
        in_words: words::points(comparison),
    });
    page += &plot("Difference, in points", -1.0, differences.collect());

    for (heading, sentences) in words::sections(evaluation) {
        let items = sentences
            .iter()
            .map(|it| format!("<li>{}</li>\n", escape(it)));
        page += &format!(
            "<h2>{heading}</h2>\n<ul>\n{}</ul>\n",
            String::from_iter(items)
        );
    }
    page + &trials(evaluation, diffs)
}

fn table(rows: &[Vec<String>]) -> String {
    let mut html = "<div class=wide><table>\n".to_owned();
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        let cells = row
            .iter()
            .map(|it| format!("<{tag}>{}</{tag}>", escape(it)));
        html += &format!("<tr>{}</tr>\n", String::from_iter(cells));
    }
    html + "</table></div>\n"
}

/// Each estimate as a dot on its interval, on a scale from `lowest` to 1.
fn plot(heading: &str, lowest: f64, estimates: Vec<Estimate>) -> String {
    if estimates.is_empty() {
        return String::new();
    }
    let x = |value: f64| format!("{:.1}%", 4.0 + 92.0 * (value - lowest) / (1.0 - lowest));
    let ticks = [0.0, 0.25, 0.5, 0.75, 1.0].map(|part| lowest + part * (1.0 - lowest));
    let (mut grid, mut axis) = (String::new(), String::new());
    for tick in ticks {
        let (x, class) = (x(tick), if tick == 0.0 { "zero" } else { "grid" });
        grid += &format!(r#"<line class="{class}" x1="{x}" x2="{x}" y2="100%"/>"#);
        axis += &format!(r#"<text x="{x}" y="16">{:.0}</text>"#, tick * 100.0);
    }
    let mut html = format!("<h2>{heading}</h2>\n<div class=plot>\n");
    for estimate in estimates {
        let [low, high] = estimate.interval.map(x);
        let (label, in_words) = (escape(&estimate.label), escape(&estimate.in_words));
        html += &format!(
            r#"<span>{label}</span><svg role="img" aria-label="{in_words}"><title>{in_words}</title>{grid}"#
        );
        html += &format!(r#"<line class="interval" x1="{low}" x2="{high}" y1="50%" y2="50%"/>"#);
        html += &format!(
            "<circle cx=\"{}\" cy=\"50%\" r=\"6\"/></svg>\n",
            x(estimate.value)
        );
    }
    html + &format!("<span></span><svg aria-hidden=\"true\">{axis}</svg>\n</div>\n")
}

fn trials(evaluation: &Evaluation, diffs: &[String]) -> String {
    let mut by_unit = IndexMap::<_, Vec<_>>::new();
    for (trial, diff) in evaluation.trials.iter().zip(diffs) {
        by_unit.entry(&trial.unit).or_default().push((trial, diff));
    }
    let mut html = "<h2>Trials</h2>\n".to_owned();
    for (unit, trials) in by_unit {
        let (mut scores, mut details) = (String::new(), String::new());
        for variant in &evaluation.variants {
            let own = trials.iter().filter(|(it, _)| it.variant == variant.name);
            let passed = own.clone().filter(|(it, _)| it.passed).count();
            let (name, all) = (escape(variant.name.as_str()), own.clone().count());
            scores += &format!(" <span class=score>{name} {passed}/{all}</span>");
            details.extend(own.map(|(it, diff)| trial(it, diff)));
        }
        let unit = escape(unit.as_str());
        html +=
            &format!("<details><summary><b>{unit}</b>{scores}</summary>\n{details}</details>\n");
    }
    html
}

fn trial(trial: &TrialResult, diff: &str) -> String {
    let verdict = match &trial.failure {
        None => "<span class=good>passed</span>".to_owned(),
        Some(failure) => format!(
            "<span class=bad>failed</span> {}",
            escape(&failure.to_string())
        ),
    };
    let mut facts = vec![duration((trial.seconds * 1000.0) as u64)];
    facts.extend(spending(&trial.usage).map(|cost| format!("cost {cost}")));
    let skills = trial.skills.iter().flatten();
    facts.extend(skills.map(|skill| format!("loaded {}", one_line(skill, 100))));
    let mut html = format!(
        "<details><summary>{}, trial {}: {verdict}</summary>\n<p class=quiet>{}</p>\n",
        escape(trial.variant.as_str()),
        trial.number,
        escape(&facts.join("; ")),
    );
    if let Some(failure) = &trial.failure {
        html += &format!("<pre>{}</pre>\n", escape(&evidence(failure)));
    }
    let line = |line: &str| match line.as_bytes().first() {
        Some(b'+') => format!("<ins>{}</ins>\n", escape(line)),
        Some(b'-') => format!("<del>{}</del>\n", escape(line)),
        _ => escape(line) + "\n",
    };
    if !diff.is_empty() {
        html += &format!("<pre>{}</pre>\n", String::from_iter(diff.lines().map(line)));
    }
    html + "</details>\n"
}

fn escape(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}
