mod browser;
mod live;
pub mod reports;
mod show;
