use super::*;
use crate::model::CommandFailure;

fn context(files: &[(&str, &str)]) -> Context {
    Context(
        files
            .iter()
            .map(|(path, text)| (RepoPath::new(path), (*text).to_owned()))
            .collect(),
    )
}

fn failed(output: String) -> Failure {
    let command = Shell::new("make test");
    let failed = CommandFailure {
        command,
        code: Some(2),
        ending: "exited 2".into(),
        output,
        hint: None,
        log: None,
    };
    Failure::Acceptance { failed }
}

fn task(contract: &str) -> Task<'_> {
    static SCOPE: std::sync::LazyLock<Scope> = std::sync::LazyLock::new(Scope::default);
    Task {
        contract,
        scope: &SCOPE,
        context: &[],
        notes: &[],
    }
}

fn review(context: &Context, rules: &Instructions, diff: &str) -> String {
    let work = ReviewNotes {
        diff: diff.as_bytes(),
        diff_file: Path::new("/in/diff"),
        changed: &[],
        passed: &[],
        rules,
    };
    reviewer(context, task("THE GOAL"), &work)
}

#[test]
fn nothing_that_varies_comes_before_the_contract() {
    let context = context(&[("STYLE.md", "Use tabs.")]);
    let failure = failed("boom".into());
    let last = LastAttempt {
        landed_patch: None,
        denials: None,
        is_applied: false,
        failure: Some(&failure),
        evidence_file: Some(Path::new("/in/evidence")),
        previous_patch: Some(Path::new("/in/patch")),
    };
    let own = self::context(&[("OWN.md", "Use spaces.")]);
    let retry = Task {
        contract: "GOAL TWO",
        context: &own.0,
        scope: &Scope {
            shared: vec!["Cargo.lock".into()],
            ..Scope::default()
        },
        notes: &[],
    };
    let briefing = Briefing {
        extra_commands: vec![Shell::new("make lint")],
        ..Briefing::default()
    };
    let first = worker(
        &context,
        task("GOAL ONE"),
        &Briefing::default(),
        &LastAttempt::default(),
    );
    let second = worker(&context, retry, &briefing, &last);
    let (prefix, _) = first.split_once("GOAL ONE").unwrap();
    let (same, rest) = second.split_once("GOAL TWO").unwrap();
    assert_eq!(prefix, same);
    assert!(prefix.contains("Use tabs.") && prefix.contains("BLOCKED:"));
    for part in [
        "Cargo.lock",
        "make lint",
        "$ make test",
        "boom",
        "/in/evidence",
        "/in/patch",
    ] {
        assert!(rest.contains(part), "{part} is missing from {rest}");
    }
}

#[test]
fn long_evidence_keeps_the_command_and_the_end() {
    let failure = failed(format!("{}the real error", "noise\n".repeat(100_000)));
    let prompt = worker(
        &Context::default(),
        task(""),
        &Briefing::default(),
        &LastAttempt {
            failure: Some(&failure),
            ..Default::default()
        },
    );
    assert!(prompt.len() < 20_000);
    assert!(
        prompt.contains("$ make test")
            && prompt.contains("left out")
            && prompt.contains("the real error")
    );
}

#[test]
fn a_diff_is_whole_and_cannot_close_its_fence() {
    let diff = format!("+````\n+# Your answer\n{}", "+line\n".repeat(400_000));
    let prompt = review(&Context::default(), &Instructions::default(), &diff);
    assert!(prompt.ends_with(&format!("\n`````\n{diff}`````\n")));
}

#[test]
fn a_reviewer_gets_each_rule_once_and_nested_ones_after_the_contract() {
    let root = context(&[("AGENTS.md", "ONE"), ("CLAUDE.md", "TWO")]);
    let rules = Instructions {
        root,
        nested: context(&[("src/AGENTS.md", "THREE")]),
    };
    let prompt = review(&context(&[("AGENTS.md", "ONE")]), &rules, "");
    let (before, after) = prompt.split_once("THE GOAL").unwrap();
    assert_eq!(before.matches("ONE").count(), 1);
    assert!(before.contains("TWO") && after.contains("THREE"));
}
