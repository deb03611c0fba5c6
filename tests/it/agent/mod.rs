mod definitions;
mod doctor;
mod planner;
mod self_check;
pub mod workers;
