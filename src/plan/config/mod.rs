//! The keys of `plan.toml`.

mod agents;
pub(crate) mod commit;
pub(crate) mod definition;
pub(crate) mod held_out;
pub(crate) mod keys;
pub(crate) mod pr;
pub(crate) mod settings;
pub(crate) mod table;
pub(crate) mod values;
pub(crate) mod variants;
