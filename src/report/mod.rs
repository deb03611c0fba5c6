//! Everything that a person reads about a run. Plain data goes in and text comes out.

mod advice;
mod baseline;
mod board;
mod chronicle;
mod figures;
mod graph;
mod history;
mod html;
mod junit;
mod line;
pub mod live;
mod markdown;
mod markup;
mod page;
mod plan;
mod plan_json;
mod show;
mod status;
mod summary;
mod tally;
mod tone;
mod verification;

pub use advice::Advice;
pub use baseline::baseline;
pub use board::Board;
pub use chronicle::{Chronicle, Outline, Terms};
pub use figures::spending;
pub use graph::{dot, mermaid};
pub use history::History;
pub use junit::{Case, CaseResult, junit};
pub use line::{line, warning};
pub use markup::{code_block, code_span, markdown_text};
pub use plan::plan;
pub use plan_json::plan_json;
pub use show::{Dossier, coloured_diff, show};
pub use status::{status, status_json};
pub use summary::summary;
pub use tally::Tally;
pub use verification::{
    github_annotations, verification, verification_json, verification_junit, verification_markdown,
};
