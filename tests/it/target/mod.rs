mod second_plan;
mod squash;
mod sync;
