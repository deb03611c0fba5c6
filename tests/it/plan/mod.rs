mod codemod;
mod contracts;
mod coupled;
pub mod migration;
