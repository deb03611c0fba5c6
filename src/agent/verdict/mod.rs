//! Reading a reviewer's answer. Whatever is in doubt is a failed review, never an approval.

#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use super::answer::{self, strict_object};
use super::reply::last_words;
use super::{AgentEnding, Reply, lessons};
use crate::model::text::{excerpt, one_line, printable};
use crate::model::{Finding, Lesson};

const MOST_FINDINGS: usize = 100;
const FINDING_BYTES: usize = 8_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub approved: bool,
    /// What the reviewer checked and found, if it said.
    pub summary: Option<String>,
    /// Never empty in a rejection.
    pub findings: Vec<Finding>,
    /// Only those worth keeping.
    pub lessons: Vec<Lesson>,
}

impl Reply {
    /// The reviewer's verdict on `diff`, or why the review failed.
    pub fn verdict(&self, diff: &[u8]) -> Result<Verdict, String> {
        let objection = match &self.ending {
            AgentEnding::Failed {
                code: Some(1),
                output,
                ..
            } if self.from_command => Some(output),
            _ => self.unanswered().map_or(Ok(None), Err)?,
        };
        if self.from_command
            && !self.text.contains("\"verdict\"")
            && !answer::has_json_line(&self.text)
        {
            if objection.is_none() && means_to_reject(&self.printed) {
                return Err(
                    "it exited 0, but its rejection is not JSON on standard output".to_owned(),
                );
            }
            let findings = objection.map(|output| remark(output)).into_iter().collect();
            return Ok(Verdict {
                approved: objection.is_none(),
                summary: None,
                findings,
                lessons: Vec::new(),
            });
        }

        let answer = answer::only_object(&self.text, "verdict")
            .map_err(|fault| format!("{fault}{}", last_words(&self.text)))?;
        let verdict = read(&answer)?;
        if verdict.approved && objection.is_some() {
            return Err("it printed an approval but exited 1".to_owned());
        }
        if verdict.approved && is_quoted(&answer, diff) {
            return Err("its approval is a copy of one in the diff".to_owned());
        }
        Ok(verdict)
    }
}

/// For the CLIs that can hold a model to a schema. The summary makes reasons precede the verdict, and
/// keeps an honest approval from being the same as one in the diff.
pub(super) fn schema() -> Value {
    let finding = strict_object(json!({
        "path": {"type": ["string", "null"]},
        "line": {"type": ["integer", "null"]},
        "message": {"type": "string"},
    }));
    strict_object(json!({
        "summary": {"type": "string"},
        "verdict": {"type": "string", "enum": ["approve", "reject"]},
        "findings": {"type": "array", "items": finding},
        "lessons": {"type": "array", "items": lessons::schema()},
    }))
}

fn read(answer: &Value) -> Result<Verdict, String> {
    let approved = match answer["verdict"].as_str().map(str::to_lowercase).as_deref() {
        Some("approve") => true,
        Some("reject") => false,
        _ => {
            let given = one_line(&answer["verdict"].to_string(), 80);
            return Err(format!(
                "its verdict is {given}, not \"approve\" or \"reject\""
            ));
        }
    };
    let given = match &answer["findings"] {
        Value::Null => &[],
        Value::Array(findings) => findings.as_slice(),
        one => std::slice::from_ref(one),
    };
    let mut findings: Vec<_> = given.iter().take(MOST_FINDINGS).map(finding).collect();
    if given.len() > MOST_FINDINGS {
        findings.push(remark(&format!(
            "and {} more findings",
            given.len() - MOST_FINDINGS
        )));
    }
    if !approved && findings.is_empty() {
        findings.push(remark(answer["summary"].as_str().unwrap_or_default()));
    }
    Ok(Verdict {
        approved,
        summary: answer["summary"]
            .as_str()
            .map(|summary| one_line(summary, 1000)),
        findings,
        lessons: lessons::kept(&answer["lessons"]),
    })
}

/// A finding in an odd shape is still worth passing on.
fn finding(given: &Value) -> Finding {
    let message = given["message"]
        .as_str()
        .or(given.as_str())
        .map_or_else(|| given.to_string(), str::to_owned);
    Finding {
        path: given["path"]
            .as_str()
            .map(|path| one_line(path, 500))
            .filter(|path| !path.is_empty()),
        line: given["line"]
            .as_u64()
            .or_else(|| given["line"].as_str()?.parse().ok()),
        ..remark(&message)
    }
}

fn remark(text: &str) -> Finding {
    let message = match printable(text).trim() {
        "" => "no reason was given".to_owned(),
        text => excerpt(text, FINDING_BYTES),
    };
    Finding {
        path: None,
        line: None,
        message,
    }
}

/// A verdict that lost its quotes to the shell, was printed as Python or Node would, or went to standard error.
fn means_to_reject(printed: &str) -> bool {
    printed.to_lowercase().split("verdict").skip(1).any(|rest| {
        let value = rest.trim_start_matches(|c: char| c.is_whitespace() || "\"'\\*:=>".contains(c));
        value.starts_with("reject") && rest[..rest.len() - value.len()].contains([':', '='])
    })
}

/// Whether the diff holds this very object, bare or inside a string literal.
fn is_quoted(answer: &Value, diff: &[u8]) -> bool {
    let diff = String::from_utf8_lossy(diff);
    if !diff.contains("verdict") {
        return false;
    }
    let content: String = diff
        .lines()
        .map(|line| line.strip_prefix(['+', '-']).unwrap_or(line))
        .collect();
    [content.replace("\\\"", "\""), content]
        .iter()
        .any(|text| answer::objects(text).any(|(_, object)| object == *answer))
}
