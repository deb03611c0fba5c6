mod engine;
mod finish;
mod formats;
mod hangs;
pub mod overnight;
mod resume;
