//! What `fanout eval` says: its agenda, its progress, and its results as text, JSON and a web page.

mod html;
mod text;
mod words;

pub use html::html;
pub use text::{agenda, progress_line, results};

use crate::model::evaluation::Evaluation;

pub fn json(evaluation: &Evaluation) -> String {
    let mut json = serde_json::json!(evaluation);
    json["version"] = 1.into();
    format!("{json}\n")
}
