use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

#[cfg(target_os = "macos")]
const INHIBITOR: (&str, &[&str]) = ("caffeinate", &["-i"]);
#[cfg(not(target_os = "macos"))]
const INHIBITOR: (&str, &[&str]) = (
    "systemd-inhibit",
    &[
        "--what=idle:sleep",
        "--who=fanout",
        "--why=A plan is running",
    ],
);

/// Keeps the machine from going to sleep until the result is dropped, where the system allows it.
pub fn keep_awake() -> Awake {
    let (program, arguments) = INHIBITOR;
    let mut command = Command::new(program);
    // `cat` ends when its input closes, so the hold ends with fanout however fanout ends.
    command.args(arguments).arg("cat").stdin(Stdio::piped());
    Awake(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok(),
    )
}

#[must_use]
pub struct Awake(Option<Child>);

impl Drop for Awake {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
