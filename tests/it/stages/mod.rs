mod gate;
mod setup;
mod sharing;
mod stage_a;
mod stage_b;
