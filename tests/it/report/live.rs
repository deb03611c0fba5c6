//! The live view, on a real terminal: tmux, at 80×24.

use std::time::Duration;

use fanout::journal::{Journal, RunLock};
use fanout::model::{AgentName, Event, Record};
use jiff::Timestamp;

use crate::run::overnight::{JOURNAL, Night};
use crate::sandbox::{EVERY_MODE, in_worlds};
use crate::world::{FANOUT, World, eventually, have, unit};

/// A shell in a tmux server of its own.
struct Terminal<'a>(&'a World);

impl<'a> Terminal<'a> {
    /// Types `fanout ARGS`, with the terminal's settings noted before and after it.
    fn run(world: &'a World, args: &str) -> Self {
        Self::run_under(world, "", args)
    }

    fn run_under(world: &'a World, wrapper: &str, args: &str) -> Self {
        let terminal = Self(world);
        let script = format!(
            "trap : INT\nstty -g > \"$OUT/before\"\n{wrapper} '{FANOUT}' {args}\ncode=$?\nstty -g > \"$OUT/after\"\necho \"exit $code\"\n"
        );
        world.write(world.out.join("typed.sh"), script);
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "bash --norc --noprofile",
        ]);
        terminal.press(&["sh \"$OUT/typed.sh\"", "Enter"]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self
            .0
            .command("tmux")
            .env("SHELL", "/bin/sh")
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.root.join("tmux"))
            .args(args)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(&format!("the screen shows {text:?}"), || {
            self.screen().contains(text)
        });
    }

    #[track_caller]
    fn is_restored_with(&self, code: i32) {
        self.shows(&format!("exit {code}\n"));
        assert_eq!(
            self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]),
            "0 1\n"
        );
        assert_eq!(
            self.0.read(self.0.out.join("after")),
            self.0.read(self.0.out.join("before"))
        );
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the screen:\n{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}

/// `bad` is rejected at once, and `slow` works until it is released with `go`.
fn held_run(more: &str) -> World {
    let world = World::new();
    let slow = unit("slow").also(&format!(
        r"{more} printf '\033[2J\033]2;owned\007Editing\n'; await more; echo further; await go"
    ));
    world.plan(
        "attempts = 1",
        &[slow, unit("bad").accept(&["echo nope; false"])],
    );
    world
}

#[test]
fn a_run_shows_what_goes_on_and_opens_logs_and_diffs() {
    if !have("tmux") {
        return;
    }
    let world = held_run("");
    let terminal = Terminal::run(&world, "run");
    for text in [
        "›working   slow  script ",
        "Editing",
        "rejected  bad",
        "Latest trouble",
        "merge queue 0",
    ] {
        terminal.shows(text);
    }
    terminal.press(&["l"]);
    terminal.shows("==> work, try 1 <==\nEditing\n");
    world.release("more");
    terminal.shows("Editing\nfurther\n");
    terminal.press(&["q", "Down", "d"]);
    terminal.shows("+bad");
    terminal.press(&["Enter"]);
    terminal.shows("It exited 1. It printed:\n  nope");

    world.release("go");
    terminal.is_restored_with(1);
    terminal.shows("1 merged, 1 rejected");
    assert!(
        !terminal
            .tmux(&["display", "-p", "#{pane_title}"])
            .contains("owned")
    );
}

#[test]
fn the_view_answers_approves_reruns_and_cancels() {
    if !have("tmux") {
        return;
    }
    let world = World::new();
    let asks =
        unit("a").work("grep -q 'just so' $PROMPT && echo a > a.txt || echo 'BLOCKED: How?'");
    world.plan("reviewer = 'human'", &[asks, unit("b").also("await never")]);
    let terminal = Terminal::run(&world, "run");
    terminal.shows("A unit has a question");
    terminal.press(&["a"]);
    terminal.shows("a does not wait for your review");
    terminal.press(&["m", "just so", "Enter"]);
    terminal.shows("A unit waits for your review");

    terminal.press(&["j", "r", "y"]);
    eventually("b starts again", || world.runs("b") == 2);
    terminal.press(&["c", "y"]);
    world.wait_for_state("b", "rejected");
    terminal.press(&["k", "a"]);
    terminal.shows("Approve a? y/n");
    terminal.press(&["y"]);
    terminal.is_restored_with(1);
    assert_eq!(world.states(), "a:merged b:rejected");
}

#[test]
fn a_clis_log_is_shown_in_words() {
    if !have("tmux") {
        return;
    }
    let capture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/agents/captures/codex-success.jsonl"
    );
    let world = World::new();
    world.write(world.out.join("events"), std::fs::read(capture).unwrap());
    world.plan("", &[unit("a").also("cat \"$OUT/events\"; await go")]);
    let terminal = Terminal::run(&world, "run");
    terminal.shows("working   a");

    terminal.press(&["l"]);

    terminal.shows(
        "> edit /repo/new.txt\n> run git add -A && git commit -qm work && echo committed\nAll done.\n",
    );
    world
        .fanout("show a --log")
        .exits(0)
        .says(r#"{"type":"turn.started"}"#);
    world.release("go");
    terminal.press(&["q"]);
    terminal.is_restored_with(0);
}

#[test]
fn ctrl_c_stops_the_run_and_gives_the_terminal_back() {
    if !have("tmux") {
        return;
    }
    for (more, presses) in [("", 1), ("trap '' TERM;", 2)] {
        let world = held_run(more);
        let terminal = Terminal::run(&world, "run");
        terminal.shows("Editing");
        (0..presses).for_each(|_| terminal.press(&["C-c"]));
        terminal.is_restored_with(130);
    }
}

#[test]
fn a_run_goes_on_without_its_view() {
    if !have("tmux") {
        return;
    }
    let world = held_run("");
    world.release("more");
    let terminal = Terminal::run(&world, "run");
    terminal.shows("plain lines");
    terminal.press(&["q"]);
    terminal.shows("The run goes on");
    world.release("go");
    terminal.is_restored_with(1);
    assert!(
        terminal
            .tmux(&["capture-pane", "-p", "-S", "-"])
            .contains("approved  slow")
    );
}

#[test]
fn a_run_ends_well_after_its_terminal_has_closed() {
    if !have("tmux") {
        return;
    }
    let world = held_run("");
    Terminal::run(&world, "run").shows("Editing");
    world.release("more");
    world.release("go");
    eventually("the run ends", || world.status()["running"] == false);
    assert_eq!(world.states(), "slow:merged bad:rejected");
}

#[test]
fn no_child_can_open_the_terminal() {
    if !have("tmux") {
        return;
    }
    in_worlds(EVERY_MODE, |world| {
        let is_shut_out = "if (: </dev/tty); then exit 1; fi";
        world.plan(
            "attempts = 1",
            &[unit("a")
                .also(is_shut_out)
                .accept(&[is_shut_out])
                .review(is_shut_out)],
        );
        Terminal::run(&world, "run").is_restored_with(0);
    });
}

#[test]
fn a_filter_that_asks_for_a_password_fails_the_run_rather_than_stall_it() {
    if !have("tmux") {
        return;
    }
    let world = World::with(&[(".gitattributes", "README.md filter=remote")]);
    world.sh(
        "git config filter.remote.smudge 'echo url=https://example.invalid | git credential fill'
              git config filter.remote.clean cat; git config filter.remote.required true",
    );
    world.plan("", &[unit("a")]);
    Terminal::run(&world, "run").is_restored_with(2);
}

#[test]
fn fanout_can_be_the_first_process_of_a_container() {
    if !have("tmux") || !have("unshare") {
        return;
    }
    let rights = if rustix::process::geteuid().is_root() {
        ""
    } else {
        "--user --map-current-user"
    };
    // The terminal's process group is then outside the namespace, and has the number 0.
    let container = format!("unshare {rights} --pid --fork --mount-proc");
    in_worlds(EVERY_MODE, |world| {
        world.plan(
            "attempts = 1",
            &[unit("a").also("(sleep 600 &)"), unit("b").after("a")],
        );
        world.sh(&format!("{container} $FANOUT run"));
        assert_eq!(world.landed(), ["a", "b"]);
        Terminal::run_under(&world, &container, "status --watch").is_restored_with(0);
    });
}

#[test]
fn a_watcher_finds_one_unit_among_thousands_and_sees_a_pause() {
    if !have("tmux") {
        return;
    }
    let world = Night::new(1998).world();
    let _run = RunLock::take(&world.repo.join(JOURNAL)).unwrap().unwrap();
    let terminal = Terminal::run(&world, "status --watch");
    terminal.shows("1880/2000");
    terminal.shows("›rejected ");

    let (at, agent) = (Timestamp::now(), AgentName::new("claude"));
    let until = at.checked_add(Duration::from_secs(7200)).unwrap();
    let record = Record {
        at,
        event: Event::AgentPaused {
            agent,
            until,
            reason: "usage limit".to_owned(),
        },
    };
    Journal::open(&world.repo.join(JOURNAL))
        .unwrap()
        .unwrap()
        .write(|writes| writes.event(&record))
        .unwrap();
    terminal.shows("claude is paused until");

    terminal.press(&["End"]);
    terminal.shows("2000 of 2000");
    terminal.press(&["/", "file1720", "Enter", "Enter"]);
    terminal.shows("Cannot find module './util1720'");
    for (width, height) in [("1", "1"), ("12", "4"), ("200", "60"), ("80", "24")] {
        terminal.tmux(&["resize-window", "-x", width, "-y", height]);
        terminal.press(&["q", "Enter"]);
    }
    terminal.shows("Cannot find module './util1720'");
    terminal.press(&["C-c"]);
    terminal.is_restored_with(0);
}
