//! A CLI's log as a person would follow it: what the model said and did.

use serde_json::Value;

use super::CLIS;
use super::fault::Fault;
use super::transcript::{End, Transcript};
use crate::model::ProviderFault;

/// `log` with a CLI's events put into words. What its tools answered is left out, and all other lines stay.
pub fn retell(log: &str) -> String {
    let mut story = String::new();
    let mut transcript = Transcript::default();
    let mut speaker = None;
    let mut tell = |line: &str| story.extend([line, "\n"]);
    // The text comes in pieces, and is told once something else follows.
    let mut said = String::new();
    let mut ended = String::new();
    for line in log.lines() {
        let event = serde_json::from_str(line).unwrap_or(Value::Null);
        speaker = speaker.or_else(|| {
            CLIS.iter()
                .map(|cli| cli.adapter)
                .find(|cli| cli.is_own(&event))
        });
        let Some(cli) = speaker.filter(|_| event.is_object()) else {
            tell(line);
            continue;
        };
        cli.read(&event, &mut transcript);
        if !transcript.text.starts_with(&said) {
            said.lines().for_each(&mut tell);
        }
        said.clone_from(&transcript.text);
        if let Some(activity) = transcript.activity.take() {
            tell(&format!("> {activity}"));
        }
        match transcript.end.take() {
            Some(End::Error(message) | End::Unexplained(message)) => ended = message,
            Some(End::Provider(Fault::Limited { message, .. } | Fault::Fatal { message, .. })) => {
                ended = message
            }
            Some(End::Provider(Fault::Budget)) => ended = ProviderFault::Budget.to_string(),
            Some(End::Done) | None => {}
        }
    }
    said.lines().chain(ended.lines()).for_each(tell);
    story
}
