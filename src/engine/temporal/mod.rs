//! The coordinator's side is `hosts`, `orders`, `follow` and `intake`; a host's is `serve` and `attempt`. They share
//! `queue`, the road through Temporal, and `parcels`, the road through git.

mod attempt;
mod follow;
mod hosts;
mod intake;
mod orders;
mod parcels;
mod queue;
mod serve;

pub use hosts::Hosts;
pub use serve::serve;
