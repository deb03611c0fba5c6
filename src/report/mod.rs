//! Everything that a person reads about a run. Plain data goes in and text comes out.

mod ci;
mod data;
pub mod eval;
mod html;
pub mod live;
mod text;

pub use ci::junit::{Case, CaseResult, junit};
pub use ci::markdown::lesson_line;
pub use ci::markup::{code_block, code_span, markdown_text};
pub use ci::verification::{
    github_annotations, verification, verification_json, verification_junit, verification_markdown,
};
pub use data::advice::Advice;
pub use data::board::Board;
pub use data::history::History;
pub use data::plan_history::{Outline, PlanHistory, Terms};
pub use data::totals::Totals;
pub use html::Diffs;
pub use text::baseline::baseline;
pub use text::figures::spending;
pub use text::graph::{dot, mermaid};
pub use text::line::{line, warning};
pub use text::plan::plan;
pub use text::plan_json::plan_json;
pub use text::show::{UnitDetails, coloured_diff, show};
pub use text::slices::{pull_requests, pull_requests_json};
pub use text::status::{status, status_json};
pub use text::summary::{lesson_kind, summary};
