//! Commands are compared with what bash itself makes of them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Output;

use proptest::prelude::*;

use super::*;
use crate::plan::contract::template::Template;
use crate::plan::lint::command;

#[expect(clippy::disallowed_methods, reason = "plain bash is the oracle")]
fn bash(flag: &str, script: &[u8]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("for-globs-to-find"), "").unwrap();
    let mut bash = std::process::Command::new("bash");
    bash.env_clear()
        .current_dir(&dir)
        .arg(flag)
        .arg(OsStr::from_bytes(script))
        .output()
        .unwrap()
}

fn fill(line: &str, item: &[u8]) -> Result<String, String> {
    let filled = command::check(Template::new(line)).and_then(|line| {
        let items = [RepoPath::new(item)];
        command::filled(&line, &items, &items)
    });
    filled
        .map(|line| line.to_string())
        .map_err(|fault| format!("{}: {}", fault.message, fault.hint))
}

/// Each prints the item between two marks.
const SPOTS: [&str; 12] = [
    r"printf '<%s>' {{item}}",
    r"printf '<%s>' '{{item}}'",
    r#"printf '<%s>' "{{item}}""#,
    r#"printf %s "<{{ item }}>""#,
    r"printf %s '<{{item}}>'",
    r#"printf %s "$(printf '<%s>' {{item}})""#,
    r#"printf %s "$(printf %s "$(printf %s '<{{item}}>')")""#,
    r#"x=; printf '<%s>' $x{{item}}"#,
    r#"x=; printf '<%s>' "$x{{item}}""#,
    r#"x={{item}}; printf '<%s>' "$x" # it's done"#,
    r#"printf %s "$(case a in (b) ;; a) printf '<%s>' {{item}};; esac)""#,
    r#"for f in {{item}}; do { printf "<%s>" "$f"; }; done"#,
];

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn any_name_reaches_the_shell_as_one_literal_word(
        name in prop_oneof![
            prop::collection::vec(1..=255u8, 1..12),
            r#"([ '"`$\\!*?~#&;|<>(){},=a\[\]\n中-]|\$\(echo x\)|\$HOME|\{\{item\}\}|done){1,6}"#.prop_map(String::into_bytes),
        ]
    ) {
        let lines: Vec<_> = SPOTS.iter().map(|spot| fill(spot, &name).unwrap()).collect();
        // Bash 3.2, as on macOS, cannot parse `case` inside `$(…)`.
        let lines: Vec<_> = lines.into_iter().filter(|line| cfg!(target_os = "linux") || !line.contains("case a in")).collect();
        let printed = bash("-c", format!("{}\n", lines.join("\nprintf '\\0'\n")).as_bytes()).stdout;
        let printed: Vec<_> = printed.split(|&byte| byte == 0).collect();
        prop_assert_eq!(printed.len(), lines.len());
        for (line, printed) in lines.iter().zip(printed) {
            let as_path = name.starts_with(b"-") && printed == [b"<./", &name[..], b">"].concat();
            prop_assert!(as_path || printed == [b"<", &name[..], b">"].concat(), "{line} printed {}", printed.escape_ascii());
        }
    }
}

#[test]
fn plain_names_stay_readable_and_none_becomes_an_option() {
    assert_eq!(
        fill(
            "cat {{item}} '{{dir}}' \"{{stem}}.ts\" {{ext}}",
            b"src/a.b.js"
        )
        .unwrap(),
        "cat src/a.b.js 'src' \"a.b.ts\" {{ext}}"
    );
    assert_eq!(
        fill("rm {{item}} \"{{item}}\" x/{{item}} {{dir}}", b"-rf").unwrap(),
        "rm ./-rf \"./-rf\" x/-rf ."
    );
    assert_eq!(
        fill("cat {{item}} \"{{item}}\"", b"a b.js").unwrap(),
        "cat 'a b.js' \"a b.js\""
    );
    assert_eq!(fill("echo {{stem}}", b".env").unwrap(), "echo .env");
}

#[test]
fn where_no_quoting_helps_only_plain_names_pass() {
    let spots = [
        "cat <<E\n{{item}}\nE",
        "echo `cat {{item}}`",
        "bash -ec 'cat {{item}}'",
        "eval cat {{item}}",
        "echo ${x:-{{item}}}",
        "echo $'{{item}}'",
        "true # {{item}}",
    ];
    for spot in spots {
        assert_eq!(
            fill(spot, b"src/a.js"),
            Ok(spot.replace("{{item}}", "src/a.js"))
        );
        assert!(
            fill(spot, b"$(a b)")
                .unwrap_err()
                .contains("would not stay literal"),
            "{spot}"
        );
    }
    assert_eq!(
        fill("sh -c 'cat \"$1\"' _ {{item}}", b"a b").unwrap(),
        "sh -c 'cat \"$1\"' _ 'a b'"
    );
}

#[test]
fn syntax_is_judged_as_bash_judges_it() {
    let lines = [
        "a | b && c || d; e & f",
        "! a",
        "a 2>&1 >/dev/null <<<x &>y",
        "diff <(a) <(b)",
        "(cd x && a) | b",
        "x=(1 2); a",
        "f() { a; }; f",
        "function f { a; }",
        "if a; then b; elif c; then d; else e; fi",
        "while read -r x; do a; done < f",
        "for ((i=0;i<3;i++)); do a; done",
        "for x in do done; do a; done",
        "case $x in a|b) c;; if) d;; *) e;; esac",
        "case $x in\n(a) b;;\nesac",
        "[[ $x =~ ^(a|b)$ && a < b ]] && c",
        "[[ -f a ]]",
        "echo $((1 << 2)) ${#x} ${x#a} $# a#b",
        "((a > 1)) || b",
        "echo \"${x:-\"a b\"}\" \"it's\" 'a\"' \\' \"$(echo \")\")\"",
        "echo $'a\\'b'",
        "find . -exec a {} \\; -o \\( -name b \\)",
        "echo if fi done }",
        "cat <<-E | a\n\tit's\n\tE\nb",
        "a # it's",
        "a \\\n b",
        "a |\n b",
        "{ a; } && b",
        "time (a)",
        "x=$(a) b",
        "a $(b) c",
        "if (a); then b; fi",
        "a >| b",
        "a |& b",
        "for x in a; do if b; then c; fi done",
        "if [[ a ]] then b; fi",
        "echo \"$\" $ \"a$\"",
        "a && (b) && { c; }",
        "f ()\n{\n a\n}",
        "echo ${x//\\}/a}",
        "echo 'a",
        "echo \"a",
        "echo $(a",
        "echo `a",
        "a |",
        "a &&",
        "| a",
        "a && && b",
        "a )",
        "(a",
        "if a; then b",
        "for x in a; do b",
        "fi",
        "then a",
        "{ a }",
        "a >",
        "npm test (must pass)",
        "echo ${a",
        "case a in a) b;;",
        "while a; do b; fi",
        "x=$(case a in a) b;; esac)",
        "(case a in a) b;; esac)",
        "select x in a; do b; done",
        "for ((;;)); do a; done",
        "(a) b",
        "echo $(if)",
        "a 2>&- 3<f",
    ];
    let wrong: Vec<_> = lines
        .iter()
        .filter(|line| {
            command::parsed(line).is_ok() != bash("-nc", line.as_bytes()).status.success()
        })
        .collect();
    assert!(
        wrong.is_empty() || !cfg!(target_os = "linux") && wrong == [&"a |& b"],
        "{wrong:#?}"
    );
}

#[test]
fn the_worker_reads_commands_as_they_are_run() {
    let fixture = Fixture::with_files(["a b.js"]);
    let text = "---\nfor_each: '*.js'\n---\nGoal: {{item}} is done.\nInputs: none\nOutputs: {{item}}\nForbidden: none\nAcceptance:\n- `lint {{item}}`\n```\ncd {{dir}}\nls {{name}}\n```";
    let unit = fixture.markdown(text).unwrap().units.remove(0);
    assert!(unit.text().starts_with("Goal: a b.js is done."));
    assert!(
        unit.text()
            .ends_with("- `lint 'a b.js'`\n```\ncd .\nls 'a b.js'\n```"),
        "{}",
        unit.text()
    );
    assert_eq!(joined(&unit.acceptance), "lint 'a b.js', cd .\nls 'a b.js'");
}
