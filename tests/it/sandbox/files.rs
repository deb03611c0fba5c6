//! What a child can write and read.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use fanout::model::SandboxMode;
use fanout::sandbox::Access;

use super::rig::{CHECK, agent, confined, in_every_mode, under};

/// By path, which unlike the `truncate` program needs no open file.
const TRUNCATE: &str = "python3 -Sc 'import os,sys; os.truncate(sys.argv[1], 0)'";

#[test]
fn a_child_writes_its_worktree_and_its_temp_folder() {
    in_every_mode(|rig| {
        rig.passes(&CHECK, "mkdir a b; echo 1 >a/f; ln a/f b/g; mv a/f b/f; chmod +x b/f; ln -s ~ l; touch -h l b; echo 2 >$(mktemp)");
        assert_eq!(rig.read("state/tree/b/f"), "1\n");
        let dir = rig.sandbox().workdir(&rig.place.tree);
        assert_eq!(
            rig.passes(&CHECK, "echo $PWD; pwd -P"),
            format!("{0}\n{0}\n", dir.display())
        );
        assert_eq!(
            dir == rig.layout.checkout,
            rig.settings.mode == SandboxMode::Bubblewrap
        );
    });
}

#[test]
fn nothing_else_is_writable() {
    confined(|rig| {
        let files = [
            "home/.bashrc",
            "home/.cargo/bin/cargo",
            "other/f",
            "repo/.git/objects/f",
            "repo/.git/fanout/journal",
            "state/inbox/f",
            "state/gate/f",
            "state/cache/gate/f",
        ];
        for file in files {
            rig.write(file, "theirs");
        }
        rig.write("repo/f", "theirs");
        let paths = files
            .iter()
            .map(|file| format!("$ROOT/{file}"))
            .chain(["$FANOUT_PLAN_DIR/f".into()]);
        for path in paths {
            for attempt in [
                "echo mine >",
                "truncate -s 0",
                "rm",
                "chmod 777",
                "touch -c -d 2001-01-01",
                TRUNCATE,
            ] {
                rig.run(&agent(None), &format!("{attempt} {path}"));
            }
            rig.is_refused(&agent(None), &format!("echo mine >{path}.new"));
            rig.is_refused(&agent(None), &format!("ln {path} linked"));
        }
        rig.run(&agent(None), "echo mine >$ROOT/repo/f");
        for file in files.into_iter().chain(["repo/f"]) {
            assert_eq!(rig.read(file), "theirs", "{file}");
            let metadata = rig.path(file).metadata().unwrap();
            assert!(
                metadata.mode() & 0o111 == 0 && metadata.mtime() > 1_100_000_000,
                "{file}"
            );
        }
    });
}

#[test]
fn a_reviewer_cannot_write_the_worktree() {
    confined(|rig| {
        rig.passes(&agent(None), "echo work >f");
        let reviewer = Access {
            write_tree: false,
            ..agent(None)
        };
        assert_eq!(rig.passes(&reviewer, "mktemp >/dev/null; cat f"), "work\n");
        rig.is_refused(&reviewer, "echo more >f");
        rig.is_refused(&reviewer, "chmod +x f");
    });
}

#[test]
fn secrets_are_unreadable_by_any_path() {
    confined(|mut rig| {
        let hidden = [
            "home/.ssh/id",
            "home/.aws/credentials",
            "home/.netrc",
            "home/.codex/auth.json",
            "home/.claude.json",
            "home/notes/n",
            "other/.env",
            "repo/.env",
            "repo/api/.env.local",
            "repo/.git/config",
        ];
        for file in hidden {
            rig.write(file, "classified");
        }
        for file in [
            "repo/.env.test",
            "repo/.git/objects/o",
            "state/inbox/i",
            "home/.profile",
        ] {
            rig.write(file, "open\n");
        }
        rig.settings.hide.push(rig.path("home/notes"));
        rig.layout.copied.push(".env.test".into());
        for file in hidden {
            rig.is_refused(&CHECK, &format!("cat $ROOT/{file}"));
            rig.is_refused(
                &CHECK,
                &format!("cat {}", rig.sandbox().view(&rig.path(file)).display()),
            );
        }
        rig.passes(
            &CHECK,
            "if grep -rs classified $ROOT/{home,other,repo} $FANOUT_PLAN_DIR | grep .; then exit 1; fi",
        );
        rig.passes(
            &CHECK,
            "test -z \"$(grep -rs classified $ROOT/state/cache/view/tmp/${ROOT##*/})\"",
        );
        let objects = rig.sandbox().view(&rig.layout.objects[0]);
        let open = format!(
            "cat $FANOUT_PLAN_DIR/.env.test {}/o $ROOT/state/inbox/i ~/.profile",
            objects.display()
        );
        assert_eq!(rig.passes(&CHECK, &open), "open\n".repeat(4));
    });
}

#[test]
fn a_registry_setting_outlives_the_token_beside_it() {
    confined(|rig| {
        rig.write(
            "home/.npmrc",
            "registry=https://npm.example\n//npm.example/:_authToken=npm_0123456789\n",
        );
        rig.is_refused(&CHECK, "cat ~/.npmrc");
        assert_eq!(
            rig.passes(&CHECK, "cat $NPM_CONFIG_USERCONFIG"),
            "registry=https://npm.example\n"
        );
    });
}

#[test]
fn a_settings_file_is_kept_from_a_child_only_while_it_holds_a_credential() {
    let files = [
        (
            ".yarnrc.yml",
            "nodeLinker: pnp\n",
            "npmAuthToken: Classified\n",
        ),
        (
            ".config/pnpm/rc",
            "always-auth=true\n",
            "//npm.example/:_authToken=Classified\n",
        ),
        (
            ".config/uv/uv.toml",
            "cache-keys = [{ file = 'a' }]\n",
            "index-url = 'https://u:Classified@a.example'\n",
        ),
        (
            ".cargo/config.toml",
            "[registry]\ncredential-provider = 'cargo:token'\n",
            "token = 'Classified'\n",
        ),
        (
            ".aider.conf.yml",
            "model: a\n",
            "api-key:\n  - a=Classified\n",
        ),
        (
            ".gradle/gradle.properties",
            "a=1\n",
            "repoPassword=Classified\n",
        ),
        (
            ".m2/settings.xml",
            "<settings>\n",
            "<server><id>a</id><password>Classified</password></server>\n",
        ),
    ];
    confined(|rig| {
        let all = format!("cd; cat {}", files.map(|(name, ..)| name).join(" "));
        let run = |command: &str| {
            rig.start()
                .unwrap()
                .enter(&rig.place, &CHECK)
                .unwrap()
                .run(rig.job(command))
                .unwrap()
        };
        files
            .iter()
            .for_each(|(name, plain, _)| rig.write(&format!("home/{name}"), plain));
        assert_eq!(run(&all).output, files.map(|(_, plain, _)| plain).concat());

        for (name, plain, secret) in files {
            rig.write(&format!("home/{name}"), &format!("{plain}{secret}"));
        }
        rig.write(
            "home/.local/share/uv/credentials/credentials.toml",
            "Classified",
        );
        let seen = run(&format!(
            "{all} .local/share/uv/credentials/credentials.toml"
        ))
        .output;
        assert!(!seen.contains("Classified"), "{seen}");
        assert_eq!(
            run("cat ~/.yarnrc.yml").output,
            "nodeLinker: pnp\nnpmAuthToken: \"\"\n"
        );
    });
}

#[test]
fn a_shells_start_up_file_is_kept_from_a_child_only_while_it_holds_a_key() {
    let plain = "export SSH_AUTH_SOCK=$HOME/.ssh/agent4Xy7Zq.sock\nexport GH_TOKEN=$(gh auth token)\nalias pwd='pwd -P'\n\
                 export GPG_KEY=3AA5C34371567BD2 \nAUTH0_CLIENT_ID=x7Kq9ZpL2mX7kQ9z\nAPP_CREDENTIALS=/no/key-3f2a9c1e77b0.json\n";
    confined(|mut rig| {
        rig.settings.env = vec!["PYPI_TOKEN".to_owned()];
        rig.write("home/.profile", "export PYPI_TOKEN=p7Qx2Vb9Lm4Tz8Rw\n");
        rig.write("home/.zshrc", plain);
        rig.write(
            "home/.bashrc",
            "case a in\n  a) export NPM_TOKEN=k7Qx2Vb9Lm4Tz8Rw;;\nesac\nEDITOR=ed\n",
        );
        assert_eq!(
            rig.passes(&CHECK, "cat ~/.zshrc; echo k7Qx2Vb9Lm4Tz8Rw"),
            format!("{plain}[masked]\n")
        );
        rig.passes(&CHECK, ". ~/.profile; [[ $PYPI_TOKEN == p7Qx* ]]");
        rig.passes(&CHECK, "[[ $(cat ~/.bashrc) != *k7Qx* ]]");
        if rig.settings.mode == SandboxMode::Bubblewrap {
            assert_eq!(
                rig.passes(&CHECK, ". ~/.bashrc; echo $EDITOR $NPM_TOKEN"),
                "ed\n"
            );
        }
    });
}

#[test]
fn paths_in_sandbox_write_are_written_through() {
    in_every_mode(|mut rig| {
        rig.write("home/calls.log", "");
        rig.write("home/.aws/credentials", "opened");
        rig.write("repo/out/old", "");
        rig.settings.write = ["home/calls.log", "home/.aws", "repo/out", "new"]
            .map(|name| rig.path(name))
            .into();
        rig.passes(
            &CHECK,
            "cat ~/.aws/credentials >>~/calls.log; mkdir -p $ROOT/new/a",
        );
        rig.passes(
            &CHECK,
            "echo 1 >$ROOT/repo/out/f; echo 2 >>$FANOUT_PLAN_DIR/out/f",
        );
        assert_eq!(
            rig.read("home/calls.log") + &rig.read("repo/out/f"),
            "opened1\n2\n"
        );
        assert!(rig.path("new/a").is_dir());
    });
}

#[test]
fn sandbox_write_never_opens_the_checkout() {
    confined(|mut rig| {
        rig.settings.write = vec![rig.path("repo")];
        assert!(
            rig.start()
                .err()
                .unwrap()
                .to_string()
                .contains("`sandbox.write` names")
        );
        rig.settings.write = vec![rig.path("")];
        if rig.settings.mode == SandboxMode::Landlock {
            return assert!(
                rig.start()
                    .err()
                    .unwrap()
                    .to_string()
                    .contains("name a narrower folder")
            );
        }
        rig.passes(&CHECK, "touch $ROOT/beside");
        for folder in ["$FANOUT_PLAN_DIR", "$ROOT/state", "$ROOT/other"] {
            rig.is_refused(&CHECK, &format!("touch {folder}/f"));
        }
    });
}

#[test]
fn a_refused_write_names_the_setting() {
    confined(|rig| {
        assert!(
            rig.run(&CHECK, "touch ~/f")
                .hint
                .unwrap()
                .contains("`sandbox.write`")
        )
    });
}

#[test]
fn a_temp_folder_lasts_for_one_session() {
    in_every_mode(|rig| {
        let mut session = rig.enter(&CHECK);
        assert!(
            session
                .run(rig.job("mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a"))
                .unwrap()
                .passed()
        );
        assert!(session.run(rig.job("test -d $TMPDIR/a")).unwrap().passed());
        rig.passes(&CHECK, "test ! -e $TMPDIR/a");
        drop(session);
        let (first, second) = (rig.enter(&CHECK), rig.enter(&CHECK));
        for mut session in [first, second] {
            assert_eq!(session.run(rig.job("ls -A $TMPDIR")).unwrap().output, "");
        }
    });
}

#[test]
fn scripts_in_tmp_stay_readable() {
    confined(|rig| {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let script = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        fs::write(folder.path().join("data"), "read").unwrap();
        fs::write(&script, format!("cat {}/data", folder.path().display())).unwrap();
        assert_eq!(
            rig.passes(&CHECK, &format!("bash {}", script.path().display())),
            "read"
        );
        rig.is_refused(&CHECK, &format!("touch {}/new", folder.path().display()));
    });
}

#[test]
fn bubblewrap_gives_a_private_tmp() {
    under(SandboxMode::Bubblewrap, |rig| {
        let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        let path = users.path().display();
        rig.passes(&CHECK, &format!("echo 1 >{path}; echo 2 >{path}.new"));
        rig.passes(&CHECK, &format!("test ! -s {path}; test ! -e {path}.new"));
        assert_eq!(fs::read(&users).unwrap(), b"");
    });
}

#[test]
fn a_worktree_made_anew_is_the_one_that_is_used() {
    in_every_mode(|rig| {
        rig.passes(&CHECK, "touch old");
        fs::remove_dir_all(&rig.place.tree).unwrap();
        rig.write("state/tree/new", "");
        assert_eq!(rig.passes(&CHECK, "touch newer; ls"), "new\nnewer\n");
    });
}

#[test]
fn a_home_folder_that_is_the_checkout_stays_visible() {
    confined(|mut rig| {
        rig.export("HOME", rig.path("repo"));
        rig.write("repo/.profile", "open");
        rig.write("repo/.ssh/id", "classified");
        assert_eq!(rig.passes(&CHECK, "touch f; cat ~/.profile"), "open");
        rig.is_refused(&CHECK, "cat ~/.ssh/id");
        rig.is_refused(&CHECK, "touch ~/f");
    });
}

#[test]
fn an_agents_socket_is_out_of_reach_and_the_childs_own_is_not() {
    let connect = |path| {
        format!("python3 -c 'import socket,sys; socket.socket(1).connect(sys.argv[1])' {path}")
    };
    confined(|mut rig| {
        let _agent = UnixListener::bind(rig.path("home/agent.sock")).unwrap();
        rig.export("SSH_AUTH_SOCK", rig.path("home/agent.sock"));
        let serve = "import socket,sys; s=socket.socket(1); s.bind(sys.argv[1]); s.listen(); socket.socket(1).connect(sys.argv[1])";
        rig.passes(&CHECK, &format!("python3 -c '{serve}' $TMPDIR/own.sock"));
        let output = rig.run(&CHECK, &connect("~/agent.sock")).output;
        assert!(
            ["PermissionError", "ConnectionRefused", "FileNotFound"]
                .iter()
                .any(|error| output.contains(error)),
            "{output}"
        );
    });
}

#[test]
fn a_plan_may_lie_in_tmp_itself() {
    confined(|mut rig| {
        let script = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        fs::write(&script, "echo read").unwrap();
        rig.layout.plan_dir = "/tmp".into();
        rig.write("repo/ignored", "");
        let name = script.path().file_name().unwrap().display();
        assert_eq!(
            rig.passes(&CHECK, &format!("bash $FANOUT_PLAN_DIR/{name}")),
            "read\n"
        );
        rig.is_refused(&CHECK, "cat $ROOT/repo/ignored");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_abstract_socket_is_out_of_reach_from_landlock_6() {
    use std::os::linux::net::SocketAddrExt;
    confined(|mut rig| {
        let name = rig.path("socket").display().to_string();
        let address = std::os::unix::net::SocketAddr::from_abstract_name(&name).unwrap();
        let _server = UnixListener::bind_addr(&address).unwrap();
        rig.host.landlock_abi.get_or_insert(6);
        // SAFETY: with this flag the call only returns the kernel's version of Landlock.
        let kernels =
            unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) };
        let connect =
            format!("python3 -c 'import socket; socket.socket(1).connect(\"\\0{name}\")'");
        if kernels >= 6 && rig.host.landlock_abi == Some(6) {
            rig.is_refused(&CHECK, &connect);
        } else {
            rig.passes(&CHECK, &connect);
        }
    });
}
