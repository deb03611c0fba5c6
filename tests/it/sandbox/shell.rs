//! When a shell command passes.

use fanout::model::SandboxMode;

use super::rig::{CHECK, in_every_mode, under};

/// `f` holds the line `a`.
const PASSING: &[&str] = &[
    "! grep -q b f",
    "  ! grep -q b f # it's gone; really",
    "! grep b f | grep -v c",
    "! grep b f | head",
    "! (echo warning; false || true) | grep error",
    "! (echo warning; exit 1) | tail",
    "! LC_ALL=C grep b f | sort | grep -v c",
    "! (grep b f; grep c f) | grep -v d",
    "! { grep b f | grep c; }",
    "! echo b | diff f - | grep -q c",
    "! grep -q b < f",
    "! grep -q b < <(cat f)",
    "cd . && ! grep -r b f",
    "! grep -q b f && grep -q a f",
    "! grep -q a f || true",
    "! grep -q b f\n! grep -q c f\n",
    "! cat f |\n  grep -q b",
    "! grep -q \\\n b f",
    "! grep -q 'b;c' f 2>&1 >/dev/null",
    "! grep -q \"$(echo \"b)\"; echo ')')\" f",
    "! (true; false)",
    "! { true; false; }",
    "! [[ -e f && ! -s f ]]",
    "! (( 1 << 2 == 0 ))",
    "! cat f | while read line; do test $line = b; done",
    "! grep -q b <<'END'\n! it's\nEND\n! false",
    "! grep -q b <<<a",
    "! grep -q b <(cat f)",
    "! case a in a) false;; (b) true;; esac",
    "! grep -q é f",
    "test ! -e MISSING",
    "test \"$(echo ! a)\" = '! a'",
    "if ! nosuchtool; then true; else false; fi",
    "if false; then false; elif ! grep x MISSING; then true; else false; fi",
    "while ! true; do false; done",
    "x=$(! grep x MISSING)",
    "words=(! a); test ${#words[@]} = 2",
    "cat >g <<END\n! true\nEND\ngrep -qx '! true' g",
    "echo done fi esac }; ! false",
    "! ! true",
];

const FAILING: &[&str] = &[
    "false | tail",
    "false\ntrue",
    "! grep -q a f",
    "! grep x MISSING",
    "! nosuchtool",
    "! cat MISSING | grep -q x",
    "! cat f MISSING | sort | grep x | head",
    "! find MISSING | grep -q x",
    "! cat MISSING | false",
    "! (echo crashed; exit 1) | grep error",
    "! grep -q x < MISSING",
    "! tr a b <'MISSING' | grep -q x",
    "! nosuchtool | grep -q x",
    "! grep x MISSING | grep -v y",
    "! (echo error; exit 1) | grep error",
    "! seq 1000000 | grep -q 5",
    "! grep -q b f && false",
    "! grep -q a f && true",
    "! grep x MISSING && true",
    "true && ! grep x MISSING",
    "! grep -q a f; true",
    "! grep -q a f\n! grep -q b f",
    "# it's a comment\n! grep x MISSING",
    "for x in a b; do ! grep -q $x f; done",
    "if true; then ! grep -q a f; fi; true",
    "if false; then true; else ! grep -q a f; fi; true",
    "case a in a) ! true;; esac; true",
    "(cd . && ! grep x MISSING)",
    "gone() { ! grep -q $1 f; }; gone c; gone '['",
    "cat <<END\n'\nEND\n! true\ntrue",
    "!(grep x MISSING)",
    "! grep 'unclosed",
    "!",
];

#[test]
fn after_a_bang_only_exit_1_passes() {
    under(SandboxMode::Off, |rig| {
        rig.write("state/tree/f", "a\n");
        let mut wrong = Vec::new();
        for (commands, passes) in [(PASSING, true), (FAILING, false)] {
            for command in commands {
                let finished = rig.run(&CHECK, command);
                let is_garbled = finished.output.contains("syntax error") && *command != "!";
                if finished.passed() != passes || is_garbled {
                    wrong.push((command, finished.output));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    });
}

#[test]
fn sigpipe_is_explained() {
    in_every_mode(|rig| {
        for command in ["seq 1000000 | grep -q 5", "! seq 1000000 | grep -q 5"] {
            assert!(rig.run(&CHECK, command).hint.unwrap().contains("SIGPIPE"));
        }
    });
}

#[test]
fn a_command_may_be_longer_than_an_argument() {
    in_every_mode(|rig| {
        let long = format!("text={}; echo ${{#text}}; cat; ", "x".repeat(200_000));
        assert_eq!(rig.passes(&CHECK, &long), "200000\n");
        assert!(!rig.run(&CHECK, &(long + "! grep x MISSING")).passed());
    });
}

#[test]
fn here_documents_work_in_bash_and_zsh() {
    super::rig::confined(|rig| {
        // A short one would go through a pipe.
        let script = "cat <<END | wc -l\n$(seq 100000)\nEND";
        assert_eq!(rig.passes(&CHECK, script).trim(), "100000");
        if crate::world::have("zsh") {
            let in_zsh = format!("zsh -fc '{script}'");
            assert_eq!(rig.passes(&CHECK, &in_zsh).trim(), "100000");
        }
    });
}

#[test]
fn a_failing_conditional_stops_the_script() {
    super::rig::in_every_mode(|rig| {
        for script in ["[[ a = b ]]; true", "true && ((0))\ntrue"] {
            assert!(!rig.run(&CHECK, script).passed(), "{script}");
        }
        rig.passes(
            &CHECK,
            "[[ a = b ]] && false; [[ a = b ]] || [[ a =~ (a) ]]; test ${BASH_REMATCH[1]} = a",
        );
    });
}
