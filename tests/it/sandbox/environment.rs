//! The variables that a child gets.

use std::collections::BTreeSet;

use super::rig::{CHECK, agent, confined, in_every_mode};
use crate::world::have;

#[test]
fn secrets_go_only_to_whom_they_belong() {
    in_every_mode(|mut rig| {
        for name in [
            "ANTHROPIC_API_KEY",
            "CODEX_API_KEY",
            "GITHUB_TOKEN",
            "NPM_TOKEN",
            "SSH_AUTH_SOCK",
        ] {
            rig.export(name, format!("value-of-{name}"));
        }
        rig.export("DATABASE_URL", "postgres://app:Tr0ub4dor-3@db/app");
        rig.export("DATA_STORE", "AccountName=a;AccountKey=c2VjcmV0IGtleQ==");
        rig.export("DATA_SK", "sk_live_0123456789ab");
        rig.export("DATA_HEADERS", "authorization=Basic%20dXNlcjpwYXNz");
        rig.export("GIT_DIR", "/elsewhere");
        rig.export("FANOUT_UNIT", "outer");
        rig.settings.env.push("NPM_TOKEN".into());
        let names = "echo ${!ANTHROPIC*} ${!CODEX*} ${!GITHUB*} ${!NPM*} ${!SSH*} ${!DATA*} $GIT_DIR $FANOUT_UNIT";
        assert_eq!(rig.passes(&CHECK, names), "NPM_TOKEN\n");
        assert_eq!(rig.passes(&agent(None), names), "NPM_TOKEN\n");
        assert_eq!(
            rig.passes(&agent(Some("claude")), names),
            "ANTHROPIC_API_KEY NPM_TOKEN\n"
        );
        let hint = rig.run(&CHECK, ": ${GITHUB_TOKEN:?}").hint.unwrap();
        assert!(
            hint.contains("GITHUB_TOKEN") && hint.contains("`sandbox.env`"),
            "{hint}"
        );
    });
}

#[test]
fn another_processs_variables_are_unreadable() {
    confined(|rig| rig.is_refused(&CHECK, &format!("cat /proc/{}/environ", std::process::id())));
}

#[test]
fn variables_that_point_into_the_checkout_point_into_the_worktree() {
    in_every_mode(|mut rig| {
        let (repo, other) = (rig.path("repo"), rig.path("other"));
        rig.export(
            "PYTHONPATH",
            format!("{0}/src:{0}-lib:{1}", repo.display(), other.display()),
        );
        rig.export("VIRTUAL_ENV", repo.join(".venv"));
        rig.export("CARGO_TARGET_DIR", rig.path("home/target"));
        let dir = rig.sandbox().workdir(&rig.place.tree);
        assert_eq!(
            rig.passes(&CHECK, "echo $PYTHONPATH $VIRTUAL_ENV $CARGO_TARGET_DIR"),
            format!(
                "{0}/src:{1}-lib:{0} {0}/.venv\n",
                dir.display(),
                repo.display()
            )
        );
    });
}

#[test]
fn a_worker_can_commit_whatever_the_user_has_set() {
    in_every_mode(|rig| {
        rig.write(
            "home/.gitconfig",
            "[commit]\ngpgSign = true\n[user]\nuseConfigOnly = true\n",
        );
        rig.passes(
            &agent(None),
            "git init -q; touch f; git add f; git commit -qm work",
        );
    });
}

#[test]
fn sessions_that_run_at_once_have_their_own_ports() {
    in_every_mode(|rig| {
        let other_run = rig.start().unwrap();
        let mut sessions = [
            rig.enter(&CHECK),
            rig.enter(&CHECK),
            other_run.enter(&rig.place, &CHECK).unwrap(),
        ];
        let mut ports = BTreeSet::new();
        for session in &mut sessions {
            let first: u16 = session
                .run(rig.job("printf $FANOUT_PORT"))
                .unwrap()
                .stdout
                .parse()
                .unwrap();
            ports.extend(first..first + 10);
        }
        assert_eq!(ports.len(), 30);
    });
}

#[test]
fn an_active_virtualenv_with_an_editable_install_runs_the_worktrees_code() {
    in_every_mode(|mut rig| {
        rig.write("repo/src/app.py", "print('checkout')");
        rig.write("state/tree/src/app.py", "print('worktree')");
        let venv = rig.path("repo/.venv");
        rig.world.sh("python3 -m venv --without-pip .venv");
        let python = venv
            .join("lib")
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        std::fs::write(
            python.join("site-packages/app.pth"),
            rig.path("repo/src").to_str().unwrap(),
        )
        .unwrap();
        rig.write(
            "repo/.venv/bin/app",
            &format!("#!{}/bin/python\nimport app", venv.display()),
        );
        rig.export("PATH", rig.world.sh("echo $PWD/.venv/bin:$PATH"));
        rig.layout.plan_dir = rig.path("home");
        assert_eq!(
            rig.passes(&CHECK, "app; python -c 'import app'"),
            "worktree\nworktree\n"
        );
    });
}

#[test]
fn cargo_works_below_a_home_folder_whose_settings_hold_a_token() {
    confined(|mut rig| {
        rig.place.tree = rig.path("home/tree");
        rig.write("home/tree/Cargo.toml", "[workspace]\n");
        rig.write(
            "home/.cargo/config.toml",
            "[alias]\nwhere = 'locate-project'\n[registry]\ntoken = 'Classified'\n",
        );
        assert!(
            rig.passes(&CHECK, &format!("'{}' where", env!("CARGO")))
                .contains("Cargo.toml")
        );
    });
}

#[test]
fn java_can_make_a_temp_file_and_keeps_the_users_options() {
    if have("javac") {
        confined(|mut rig| {
            let main = r#"java.io.File.createTempFile("abc", ""); System.out.print(System.getProperty("mine"));"#;
            let class = format!(
                "class A {{ public static void main(String[] a) throws Exception {{ {main} }} }}"
            );
            rig.write("state/tree/A.java", &class);
            rig.export("JAVA_TOOL_OPTIONS", "-Dmine=kept");
            assert_eq!(rig.passes(&CHECK, "java A.java"), "kept");
        });
    }
}
