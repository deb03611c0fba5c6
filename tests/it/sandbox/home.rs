//! Of the home folder, only tools and their settings are readable.

use std::os::unix::fs::symlink;

use super::rig::{CHECK, Rig, agent, confined};

fn script(rig: &Rig, path: &str, text: &str) {
    rig.write(path, &format!("#!/bin/sh\n{text}\n"));
    rig.world
        .sh(&format!("chmod +x '{}'", rig.path(path).display()));
}

fn add_to_path(rig: &mut Rig, folder: &str) {
    let mut path = rig.path(folder).into_os_string();
    path.push(":");
    path.push(&rig.host.vars[std::ffi::OsStr::new("PATH")]);
    rig.export("PATH", path);
}

#[test]
fn other_projects_are_unreadable_until_the_plan_names_them() {
    let secrets = [
        "code/other/.env",
        "notes.txt",
        ".secrets",
        ".config/app/token",
        ".local/share/app/db",
    ];
    for is_named in [false, true] {
        confined(|mut rig| {
            for file in secrets.iter().chain(&["code/lib/a", ".ssh/id"]) {
                rig.write(&format!("home/{file}"), "text");
            }
            rig.export("PROJECTS_DIR", rig.path("home/code"));
            if is_named {
                rig.settings.read.push(rig.path("home/code/lib"));
                assert_eq!(rig.passes(&CHECK, "cat ~/code/lib/a"), "text");
                rig.is_refused(&CHECK, "touch ~/code/lib/b");
            } else {
                let hint = rig.run(&CHECK, "cat ~/code/lib/a").hint.unwrap();
                assert!(
                    hint.contains("code/lib/a") && hint.contains("`sandbox.read`"),
                    "{hint}"
                );
                assert_eq!(rig.run(&CHECK, "cat ~/code/none").hint, None);
            }
            for access in [CHECK, agent(None), agent(Some("claude"))] {
                for file in secrets {
                    rig.is_refused(&access, &format!("cat ~/{file}"));
                }
            }
        });
    }
}

#[test]
fn opening_the_whole_home_folder_leaves_known_secrets_hidden() {
    confined(|mut rig| {
        rig.write("home/notes.txt", "text");
        rig.write("home/.ssh/id", "key");
        rig.settings.read.push(rig.path("home"));
        rig.passes(&CHECK, "cat ~/notes.txt");
        rig.is_refused(&CHECK, "cat ~/.ssh/id");
    });
}

#[test]
fn tools_on_path_find_their_installations() {
    confined(|mut rig| {
        // A version manager's shim, a link as pipx makes it, an unpacked SDK, and a project's own `bin`.
        script(
            &rig,
            "home/.manager/shims/one",
            "cat ~/.manager/versions/1/data",
        );
        script(
            &rig,
            "home/.local/share/app/bin/two",
            "cat ~/.local/share/app/data",
        );
        script(&rig, "home/sdk/jdk/bin/three", "cat ~/sdk/jdk/lib/data");
        script(&rig, "home/code/app/bin/four", "cat ~/code/app/lib/data");
        for folder in [
            ".manager/versions/1",
            ".local/share/app",
            "sdk/jdk/lib",
            "code/app/lib",
        ] {
            rig.write(&format!("home/{folder}/data"), "x");
        }
        rig.write("home/code/app/.git/config", "");
        rig.write("home/code/app/.env", "");
        rig.write("home/.local/share/other/db", "");
        rig.write("home/.local/bin/.keep", "");
        symlink("../share/app/bin/two", rig.path("home/.local/bin/two")).unwrap();
        symlink("jdk", rig.path("home/sdk/current")).unwrap();
        for folder in [
            ".manager/shims",
            ".local/bin",
            "sdk/current/bin",
            "code/app/bin",
        ] {
            add_to_path(&mut rig, &format!("home/{folder}"));
        }

        assert_eq!(rig.passes(&CHECK, "one; two; three; four"), "xxxx");
        rig.is_refused(&CHECK, "cat ~/code/app/.env");
        rig.is_refused(&CHECK, "cat ~/.local/share/other/db");
    });
}

#[test]
fn settings_work_through_links_and_includes() {
    confined(|mut rig| {
        rig.host.vars.retain(|name, _| name != "GIT_CONFIG_GLOBAL");
        rig.write(
            "home/dotfiles/gitconfig",
            "[include]\npath = ~/.gitconfig.local\n",
        );
        rig.write("home/dotfiles/secrets.sh", "");
        rig.write("home/.gitconfig.local", "[a]\nb = c\n");
        let _ = std::fs::remove_file(rig.path("home/.gitconfig"));
        symlink("dotfiles/gitconfig", rig.path("home/.gitconfig")).unwrap();

        assert_eq!(rig.passes(&CHECK, "git config a.b"), "c\n");
        rig.is_refused(&CHECK, "cat ~/dotfiles/secrets.sh");
    });
}

#[test]
fn a_plan_opens_its_own_files_but_not_the_projects_beside_it() {
    for folder in ["home", "home/code"] {
        confined(|mut rig| {
            rig.write(&format!("{folder}/port.sh"), "echo ported");
            rig.write(&format!("{folder}/other/.git/config"), "");
            rig.write(&format!("{folder}/other/.env"), "");
            rig.layout.plan_dir = rig.path(folder);

            assert_eq!(
                rig.passes(&CHECK, "sh $FANOUT_PLAN_DIR/port.sh"),
                "ported\n"
            );
            rig.is_refused(&CHECK, "cat $FANOUT_PLAN_DIR/other/.env");
        });
    }
}

#[test]
fn another_repositorys_worktrees_are_unreadable() {
    confined(|mut rig| {
        rig.layout.cache_dir = rig.path("state/repos/this/caches");
        rig.write("state/repos/other/pools/plan/0/tree/.env", "");
        rig.is_refused(&CHECK, "cat $ROOT/state/repos/other/pools/plan/0/tree/.env");
    });
}

#[test]
fn a_cli_reads_what_its_settings_name_but_not_its_history_or_refresh_token() {
    confined(|rig| {
        rig.write(
            "home/.claude/settings.json",
            r#"{"apiKeyHelper": "sh ~/keys/get.sh"}"#,
        );
        rig.write(
            "home/.claude/CLAUDE.md",
            "See @more.md and @~/notes/style.md",
        );
        let named = ["keys/get.sh", ".claude/more.md", "notes/style.md"];
        let hidden = [
            ".claude/projects/other/1.jsonl",
            ".claude/.credentials.json",
            "notes/diary.md",
        ];
        for file in named
            .iter()
            .chain(&hidden)
            .chain(&[".config/anthropic/token"])
        {
            rig.write(&format!("home/{file}"), "{}");
        }
        let claude = agent(Some("claude"));
        for file in named.iter().chain(&[".config/anthropic/token"]) {
            rig.passes(&claude, &format!("cat ~/{file}"));
            rig.is_refused(&CHECK, &format!("cat ~/{file}"));
        }
        for file in hidden {
            rig.is_refused(&claude, &format!("cat ~/{file}"));
        }
    });
}
