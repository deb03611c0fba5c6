//! What the planner is asked to do: the user's words, task files in other forms, or both.

use std::path::PathBuf;

use bytesize::ByteSize;

use crate::plan;
use crate::state::{Error, Result};

/// Of all files together. They go into the prompt whole.
const MAX_SIZE: ByteSize = ByteSize::kib(256);

const INSTRUCTIONS: &str = "\
Turn the task files below into contracts. Keep every requirement, limit, order and check that they state, and add no \
work of your own. Leave out tasks that they mark as done. Workers will not see these files, so copy what each one needs \
into its contract. Where they name no paths or no commands, find those in the repository.";

pub struct Task {
    /// For the first line of the plan.
    pub summary: String,
    pub prompt: String,
}

impl Task {
    /// Reads the files now, so that a wrong name costs no agent run.
    pub fn new(words: &str, files: &[PathBuf]) -> Result<Self> {
        let mut summary = words.trim().to_owned();
        let mut prompt = summary.clone();
        if files.is_empty() && summary.is_empty() {
            return Err(Error::refused(
                "the task is empty",
                "say what to do: fanout plan \"migrate src/ to TypeScript\"",
            ));
        }
        if !files.is_empty() {
            prompt.extend(["\n\n", INSTRUCTIONS]);
        }
        let mut size = 0;
        for file in files {
            let name = file.display();
            let refuse = |why: String| {
                let hint = "--from takes text files; to take a folder, write FOLDER/*.md";
                Error::refused(format!("cannot use {name}: {why}"), hint)
            };
            let text =
                plan::read_text(file, MAX_SIZE).map_err(|error| refuse(error.to_string()))?;
            size += text.len() as u64;
            if size > MAX_SIZE.as_u64() {
                let message = format!("the task files hold more than the ceiling of {MAX_SIZE}");
                return Err(Error::refused(message, "make a plan for each part of them"));
            }
            if text.trim().is_empty() {
                return Err(refuse("it is empty".to_owned()));
            }
            let mut fence = "```".to_owned();
            while text.contains(&fence) {
                fence.push('`');
            }
            prompt += &format!("\n\n## {name}\n\n{fence}\n{}\n{fence}", text.trim_end());
            summary += &format!(" {name}");
        }
        Ok(Self {
            summary: summary.trim().to_owned(),
            prompt: prompt.trim().to_owned(),
        })
    }
}
