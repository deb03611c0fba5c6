//! Prompts, and an adapter per agent CLI.
