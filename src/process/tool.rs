use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Starts one of the user's own programs, such as `gh`, with their variables and no sandbox. Its output is piped.
pub fn start_tool(
    program: &Path,
    args: &[&str],
    env: &[(&str, &str)],
    input: &[u8],
) -> io::Result<Child> {
    // A file, so that writing cannot block on a program that does not read.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    Command::new(program)
        .args(args)
        .envs(env.iter().copied())
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}
