//! A CLI's log-in is refreshed for good, and its settings are never changed.

use std::ops::ControlFlow;
use std::path::Path;

use fanout::process::Job;
use fanout::sandbox::{Access, IdleHomes};

use super::rig::{CHECK, agent, confined};

const LOGIN: &str = "home/.codex/auth.json";

fn login(token: &str) -> String {
    format!("{{\"refresh_token\":\"{token}-0123456789\"}}")
}

#[test]
fn a_refreshed_log_in_reaches_the_user() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        let codex = agent(Some("codex"));
        rig.passes(
            &codex,
            &format!(
                "cd $CODEX_HOME; grep first auth.json; printf '{}' >auth.json",
                login("second")
            ),
        );
        assert_eq!(rig.read(LOGIN), login("second"));
        rig.passes(
            &codex,
            &format!(
                "cd $CODEX_HOME; printf '{}' >new; mv new auth.json",
                login("third")
            ),
        );
        assert_eq!(rig.read(LOGIN), login("third"));
        let reviewer = Access {
            write_tree: false,
            ..codex
        };
        let shown = rig.passes(&reviewer, "grep third $CODEX_HOME/auth.json");
        assert_eq!(shown, "{\"refresh_token\":\"[masked]\"}\n");
    });
}

#[test]
fn a_log_in_that_the_user_refreshes_reaches_a_running_agent() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        let mut refresh = |_: &[u8]| {
            rig.write(LOGIN, &login("second"));
            ControlFlow::Continue(())
        };
        let job = rig
            .job("echo started; until grep -q second $CODEX_HOME/auth.json; do sleep 0.02; done");
        let job = Job {
            on_line: Some(&mut refresh),
            ..job
        };
        assert!(rig.enter(&agent(Some("codex"))).run(job).unwrap().passed());
    });
}

#[test]
fn an_agent_cannot_spoil_the_users_log_in() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        rig.write("home/.aws/other.json", &login("other"));
        for spoil in [
            "rm auth.json",
            "echo junk >auth.json",
            "echo {} >auth.json",
            r#"echo '{"refresh_token": ""}' >auth.json"#,
            "ln -sf ~/.aws/other.json auth.json",
        ] {
            rig.passes(&agent(Some("codex")), &format!("cd $CODEX_HOME; {spoil}"));
            assert_eq!(rig.read(LOGIN), login("first"), "{spoil}");
            rig.passes(&agent(Some("codex")), "grep -q first $CODEX_HOME/auth.json");
        }
    });
}

#[test]
fn only_its_own_cli_reads_a_log_in() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        let copy = rig.passes(&agent(Some("codex")), "printf $CODEX_HOME/auth.json");
        for access in [CHECK, agent(None), agent(Some("claude"))] {
            rig.is_refused(&access, &format!("cat {copy}"));
            rig.is_refused(&access, "cat ~/.codex/auth.json");
        }
    });
}

#[test]
fn a_cloud_that_a_clis_own_files_name_is_open_to_it_alone() {
    confined(|mut rig| {
        rig.export("AWS_SECRET_ACCESS_KEY", "dummy");
        rig.write("home/.aws/credentials", "");
        rig.write("home/.config/gcloud/credentials.db", "");
        let (claude, gemini) = (agent(Some("claude")), agent(Some("gemini")));
        let aws = "cat ~/.aws/credentials && test -n \"$AWS_SECRET_ACCESS_KEY\"";
        rig.is_refused(&claude, aws);

        rig.write(
            "home/.claude/settings.json",
            r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#,
        );
        rig.write(
            "home/.gemini/.env",
            "\u{feff}GOOGLE_GENAI_USE_VERTEXAI=true # work\n",
        );

        rig.passes(&claude, aws);
        rig.passes(&gemini, "cat ~/.config/gcloud/credentials.db");
        rig.is_refused(&gemini, aws);
    });
}

#[test]
fn a_setting_that_is_a_link_into_the_checkout_is_the_users_and_not_the_workers() {
    for plan_dir in ["repo", "out"] {
        confined(|mut rig| {
            rig.layout.plan_dir = rig.path(plan_dir);
            rig.write("repo/claude.md", "theirs");
            rig.write("state/tree/claude.md", "the worker's");
            rig.write("home/.claude/settings.json", "{}");
            std::os::unix::fs::symlink(
                rig.path("repo/claude.md"),
                rig.path("home/.claude/CLAUDE.md"),
            )
            .unwrap();
            assert_eq!(
                rig.passes(&agent(Some("claude")), "cat $CLAUDE_CONFIG_DIR/CLAUDE.md"),
                "theirs"
            );
        });
    }
}

#[test]
fn a_clis_other_files_are_neither_secrets_nor_shown_to_other_clis() {
    confined(|rig| {
        rig.write(
            "home/.gemini/keybindings.json",
            r#"[{"key": "ctrl+shift+k"}]"#,
        );
        rig.write("home/.codex/rules/default.rules", "");
        assert_eq!(
            rig.passes(&agent(Some("gemini")), "printf ctrl+shift+k"),
            "ctrl+shift+k"
        );
        rig.is_refused(&agent(Some("gemini")), "cat ~/.codex/rules/default.rules");
    });
}

#[test]
fn a_pipe_among_a_clis_files_is_not_read() {
    confined(|rig| {
        rig.write("home/.gemini/settings.json", "{}");
        assert!(
            rig.world
                .command("mkfifo")
                .arg(rig.path("home/.gemini/.env"))
                .status()
                .unwrap()
                .success()
        );
        rig.passes(
            &agent(Some("gemini")),
            "test -p $GEMINI_CLI_HOME/.gemini/.env",
        );
    });
}

#[test]
fn settings_and_hooks_are_read_and_never_changed() {
    confined(|rig| {
        rig.write("home/.claude/settings.json", "theirs");
        rig.write("home/.claude.json", "{}");
        let claude = agent(Some("claude"));
        rig.is_refused(&claude, "echo mine >$CLAUDE_CONFIG_DIR/settings.json");
        rig.is_refused(&claude, "mkdir ~/.claude/hooks");
        rig.passes(
            &claude,
            "cd $CLAUDE_CONFIG_DIR; rm settings.json; mkdir settings.json hooks; echo 1 >>.claude.json",
        );
        assert_eq!(
            rig.passes(
                &claude,
                "cd $CLAUDE_CONFIG_DIR; test ! -e hooks; cat settings.json"
            ),
            "theirs"
        );

        rig.passes(
            &claude,
            "rm -r $CLAUDE_CONFIG_DIR; ln -s ~/.claude $CLAUDE_CONFIG_DIR",
        );
        assert_eq!(
            rig.passes(&claude, "cat $CLAUDE_CONFIG_DIR/settings.json"),
            "theirs"
        );
        assert_eq!(
            rig.read("home/.claude/settings.json") + &rig.read("home/.claude.json"),
            "theirs{}"
        );
    });
}

#[test]
fn all_but_the_log_in_can_be_freed_once_no_cli_is_at_work() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        rig.write("home/.codex/skills/mine.md", "theirs");
        let codex = agent(Some("codex"));
        let own = rig.passes(
            &codex,
            "cd $CODEX_HOME; mkdir sessions; ln -s ~ ../xdg_data_home; printf $PWD",
        );
        let own = Path::new(&own);
        let state = own.ancestors().nth(4).unwrap();

        let at_work = rig.enter(&codex);
        assert!(
            IdleHomes::lock(state, &rig.layout.clis)
                .disposable
                .is_empty()
        );
        drop(at_work);

        let mut disposable = IdleHomes::lock(state, &rig.layout.clis).disposable;
        disposable.sort();
        assert_eq!(disposable, [own.join("sessions"), own.join("skills")]);
    });
}

#[test]
fn workers_that_start_together_spend_a_refresh_token_once() {
    confined(|rig| {
        rig.write(LOGIN, &login("first"));
        // As the CLIs do it: lock, look again, and only then refresh. Each adds a line if it did.
        let refresh = format!(
            "cd $CODEX_HOME; touch here.$FANOUT_SLOT; until [ $(ls here.* | wc -l) = 6 ]; do sleep 0.02; done
             exec 9>>lock; flock 9; if grep -q first auth.json; then printf '{}' >auth.json; echo refreshed; fi",
            login("second")
        );
        let said: String = std::thread::scope(|scope| {
            let workers =
                [(); 6].map(|()| scope.spawn(|| rig.passes(&agent(Some("codex")), &refresh)));
            workers.map(|worker| worker.join().unwrap()).concat()
        });
        assert_eq!(
            (said.as_str(), rig.read(LOGIN)),
            ("refreshed\n", login("second"))
        );
    });
}
