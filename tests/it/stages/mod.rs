mod clashes;
mod gate;
mod stage_a;
mod stage_b;
