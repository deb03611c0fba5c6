//! What a child reads and prints.

use std::ops::ControlFlow;

use fanout::model::SandboxMode;
use fanout::process::{Ending, Job, Program};

use super::rig::{CHECK, agent, in_every_mode, under};

#[test]
fn both_streams_are_logged_and_silence_leaves_no_log() {
    in_every_mode(|rig| {
        rig.passes(&CHECK, "cat");
        assert!(!rig.log.exists());
        let finished = rig.run(
            &CHECK,
            "echo out >/dev/stdout; printf '\\xff' >/dev/stderr; exit 3",
        );
        assert_eq!(
            (finished.ending, &*finished.stdout),
            (Ending::Exited(3), "out\n")
        );
        assert_eq!(finished.output, "out\n\u{fffd}");
        assert_eq!(std::fs::read(&rig.log).unwrap(), b"out\n\xff");
    });
}

#[test]
fn a_long_prompt_may_be_read_or_ignored_and_cannot_be_changed() {
    in_every_mode(|rig| {
        rig.write("prompt", &"x".repeat(300_000));
        let prompt = rig.path("prompt");
        for (command, printed) in [
            ("wc -c </dev/stdin", "300000"),
            ("true", ""),
            ("echo >/dev/stdin", ""),
        ] {
            let finished = rig
                .enter(&CHECK)
                .run(Job {
                    stdin: Some(&prompt),
                    ..rig.job(command)
                })
                .unwrap();
            assert_eq!(finished.output.trim(), printed);
        }
        assert_eq!(rig.read("prompt").len(), 300_000);
    });
}

#[test]
fn a_flood_is_cut_to_its_head_and_tail() {
    under(SandboxMode::Off, |rig| {
        let finished = rig.run(
            &CHECK,
            "echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo; echo last",
        );
        for text in [finished.stdout, finished.output, rig.read("logs/log")] {
            assert!(
                text.starts_with("first\n") && text.ends_with("\nlast\n") && text.len() < 9 << 20
            );
            let left_out: usize = text
                .split("[… ")
                .nth(1)
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap();
            assert_eq!(
                text.bytes().filter(|&byte| byte == b'x').count() + left_out,
                30_000_000
            );
        }
    });
}

#[test]
fn known_secrets_are_masked_however_they_arrive() {
    under(SandboxMode::Off, |mut rig| {
        rig.export("GITHUB_TOKEN", "ghp_0123456789");
        rig.write(
            "repo/.env",
            "export STRIPE_KEY='sk_live_42424242' # live\nCOLOUR=Ultramarine\n",
        );
        let mut worker = agent(None);
        worker
            .agent
            .as_mut()
            .unwrap()
            .env
            .insert("MY_API_KEY".into(), "own-0123456789".into());
        let print =
            "printf ghp_01234; sleep 0.05; echo 56789 sk_live_42424242 $MY_API_KEY Ultramarine";
        assert_eq!(
            rig.passes(&worker, print),
            "[masked] [masked] [masked] Ultramarine\n"
        );
        let one_long_line = rig.passes(
            &CHECK,
            "for i in $(seq 20000); do printf ghp_01234; printf 56789; done",
        );
        assert_eq!(one_long_line, "[masked]".repeat(20_000));
        assert!(!rig.read("logs/log").contains("01234"));
        assert_eq!(rig.sandbox().mask("a own-0123456789"), "a [masked]");
    });
}

#[test]
fn lines_come_live_and_whole_also_through_a_file() {
    in_every_mode(|rig| {
        for access in [CHECK, agent(Some("gemini"))] {
            let mut lengths = Vec::new();
            let mut note = |line: &[u8]| {
                lengths.push(line.len());
                rig.write("state/tree/seen", "");
                ControlFlow::Continue(())
            };
            let print = "echo a; until rm seen 2>/dev/null; do sleep 0.01; done; head -c 3000000 /dev/zero; printf '\\n{\"ha'";
            assert!(
                rig.enter(&access)
                    .run(Job {
                        on_line: Some(&mut note),
                        ..rig.job(print)
                    })
                    .unwrap()
                    .passed()
            );
            assert_eq!(lengths, [1, 3_000_000, 4]);
        }
        rig.passes(&agent(Some("gemini")), "test -f /dev/stdout");
    });
}

#[test]
fn a_missing_program_fails_as_in_a_shell() {
    in_every_mode(|rig| {
        let job = Job {
            program: Program::Argv(vec!["nosuchtool".into()]),
            ..rig.job("")
        };
        let finished = rig.enter(&CHECK).run(job).unwrap();
        assert_eq!(finished.ending, Ending::Exited(127));
        assert!(finished.output.contains("cannot start nosuchtool"));
    });
}
