mod second_plan;
mod squash;
