mod doctor;
mod planner;
pub mod workers;
