//! Reads a unit record of format 1, which held the unit's reason as a sentence.

use serde_json::Value;

use crate::model::{Progress, Reason, ScopeMiss, State, UnitId};

pub(super) fn progress(json: &str) -> serde_json::Result<Progress> {
    let mut record: Value = serde_json::from_str(json)?;
    let sentence = match record.get_mut("reason").filter(|reason| reason.is_string()) {
        Some(reason) => reason.take(),
        None => Value::Null,
    };
    let mut progress: Progress = serde_json::from_value(record)?;
    if let Some(sentence) = sentence.as_str() {
        progress.reason = Some(reason(sentence));
    }
    if let (Some(failure), Some(change)) = (&progress.failure, &progress.previous) {
        progress.scope_miss = ScopeMiss::of(failure, change);
    }
    Ok(progress)
}

fn reason(sentence: &str) -> Reason {
    let needed = sentence
        .strip_prefix("needs ")
        .and_then(|rest| rest.rsplit_once(", which is "));
    if sentence == "waits for a person's review" {
        Reason::AwaitsPerson
    } else if let Some(cause) = sentence.strip_prefix("its rerun did not land: ") {
        Reason::RerunFailed {
            cause: Box::new(reason(cause)),
        }
    } else if let Some(last) = sentence.strip_prefix("no verdict after 3 reviews: ") {
        Reason::NoVerdict {
            reviews: 3,
            last: last.to_owned(),
        }
    } else if let Some((unit, state @ ("rejected" | "blocked"))) = needed {
        let state = if state == "rejected" {
            State::Rejected
        } else {
            State::Blocked
        };
        Reason::Needs {
            units: vec![(UnitId::new(unit), state)],
            more: 0,
        }
    } else {
        // The sentence was made from the failure that the record also holds.
        Reason::Failed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_sentence_of_format_1_reads_as_it_did() {
        for sentence in [
            "waits for a person's review",
            "no verdict after 3 reviews: it gave no verdict in JSON",
            "needs each:a, b.js, which is rejected",
            "needs a, which is blocked",
            "cancelled",
            "its rerun did not land: cancelled",
            "its rerun did not land: needs a, which is rejected",
        ] {
            let record = json!({
                "state": "merged", "contract": "0", "reason": sentence, "failure": {"kind": "cancelled"},
            });
            let progress = super::progress(&record.to_string()).unwrap();
            assert_eq!(progress.explanation().as_deref(), Some(sentence));
        }
    }
}
