//! The `process` module on its own, with real children under each sandbox.

mod containment;
mod environment;
mod files;
mod home;
mod logins;
mod network;
mod output;
pub mod rig;
mod shell;
mod survivors;

use fanout::model::SandboxMode;

use crate::world::World;

/// Runs `test` on a new world for each of `modes` that works here.
pub fn in_worlds(modes: &[&'static str], test: impl Fn(World)) {
    for mode in modes {
        if rig::works(serde_json::from_value::<SandboxMode>((*mode).into()).unwrap()) {
            println!("under {mode}");
            let mut world = World::with(&[(".gitignore", ".env*\nheld\n__pycache__\n")]);
            world.sandbox = mode;
            test(world);
        }
    }
}

pub const CONFINED: &[&str] = &["bubblewrap", "landlock"];
pub const EVERY_MODE: &[&str] = &["bubblewrap", "landlock", "off"];
