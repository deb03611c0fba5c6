//! A CLI's log as a person would follow it: what the model said and did.

use serde_json::Value;

use super::clis::adapter;
use super::transcript::{End, Transcript};
use crate::model::Cli;

/// `log` with a CLI's events put into words. What its tools answered is left out, and all other lines stay.
pub fn retell(log: &str) -> String {
    let (mut story, mut transcript, mut speaker) = (String::new(), Transcript::default(), None);
    let mut tell = |line: &str| story.extend([line, "\n"]);
    // The text comes in pieces, and is told once something else follows.
    let (mut said, mut ended) = (String::new(), String::new());
    for line in log.lines() {
        let event = serde_json::from_str(line).unwrap_or(Value::Null);
        speaker = speaker.or_else(|| {
            Cli::ALL
                .map(adapter)
                .into_iter()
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
            Some(End::Error(message)) => ended = message,
            Some(End::Provider(fault)) => ended = fault.to_string(),
            Some(End::Done) | None => {}
        }
    }
    said.lines().chain(ended.lines()).for_each(tell);
    story
}
