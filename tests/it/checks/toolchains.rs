//! Real package managers and build tools. `make test-toolchains` installs them and runs these.
//!
//! Each project has a unit that must land, and then one that could pass only on what an earlier stage left.

use crate::sandbox::{CONFINED, in_worlds};
use crate::world::unit;

struct Project<'a> {
    files: &'a [(&'a str, &'a str)],
    /// Writes the lockfile.
    lock: &'a str,
    setup: &'a [&'a str],
    test: &'a str,
    /// What the second unit does.
    stale: &'a str,
}

fn check(project: Project<'_>) {
    let tools = std::env::var("FANOUT_TEST_TOOLS").expect("run this with `make test-toolchains`");
    in_worlds(CONFINED, |mut world| {
        world.use_tools(&tools);
        project
            .files
            .iter()
            .for_each(|(path, text)| world.write(path, text));
        world.write(
            ".gitignore",
            "node_modules\n.venv\ntarget\nbuild\n.gradle\n*.egg-info\n",
        );
        world.sh(project.lock);
        world.commit();
        let good = unit("good").accept(&["test -e good.txt", project.test]);
        let stale = unit("stale")
            .outputs(&["**"])
            .work(project.stale)
            .accept(&["true"]);
        let settings = format!("setup = {:?}\nattempts = 1", project.setup);
        world.plan(&settings, &[good, stale.after("good")]);
        world.ends("good:merged stale:rejected");
        world
            .fanout("show stale")
            .says("it broke a command of good");
    });
}

fn check_node(lock: &str, setup: &str) {
    let manifest = r#"{"name": "app", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}"#;
    check(Project {
        files: &[
            ("package.json", manifest),
            ("test.js", "require('is-number')\n"),
        ],
        lock,
        setup: &[setup],
        test: "node test.js",
        stale: &format!("sed -i 's/\"is-number\": \"7.0.0\"//' package.json; {lock}"),
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn npm_forgets_a_dropped_dependency() {
    check_node(
        "npm install --package-lock-only --no-audit",
        "npm ci --no-audit",
    );
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn npx_does_not_remember_the_projects_own_program() {
    check(Project {
        files: &[
            (
                "package.json",
                r#"{"name": "app", "version": "1.0.0", "bin": {"app": "cli.js"}}"#,
            ),
            ("cli.js", "#!/usr/bin/env node\n"),
        ],
        lock: "chmod +x cli.js",
        setup: &[],
        test: "npx --offline app",
        stale: "sed -i s/cli.js/missing.js/ package.json",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn pnpm_forgets_a_dropped_dependency() {
    check_node(
        "pnpm install --lockfile-only --no-frozen-lockfile",
        "pnpm install --frozen-lockfile",
    );
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn yarn_forgets_a_dropped_dependency() {
    let install = "yarn install --registry https://registry.npmjs.org";
    check_node(install, &format!("{install} --frozen-lockfile"));
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn pip_forgets_a_dropped_dependency() {
    check(Project {
        files: &[
            ("requirements.txt", "six==1.16.0\n"),
            ("app.py", "import six\n"),
        ],
        lock: "true",
        setup: &[
            "python3 -m venv --without-pip .venv",
            "pip --python .venv/bin/python install -r requirements.txt",
        ],
        test: ".venv/bin/python app.py",
        stale: "echo '# none' > requirements.txt",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn uv_builds_a_local_package_from_todays_source() {
    let app = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['mylib', 'six']\n\
               [tool.uv.sources]\nmylib = { path = 'mylib' }\n";
    let library = "[project]\nname = 'mylib'\nversion = '1'\n[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n";
    check(Project {
        files: &[
            ("pyproject.toml", app),
            ("mylib/pyproject.toml", library),
            ("mylib/src/mylib/__init__.py", "X = 1\n"),
        ],
        lock: "uv lock",
        setup: &["uv sync --frozen"],
        test: "uvx pyflakes mylib && .venv/bin/python -c 'import mylib, six; assert mylib.X == 1'",
        stale: "echo 'X = 2' > mylib/src/mylib/__init__.py",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn poetry_forgets_a_dropped_dependency() {
    let manifest = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.9'\nsix = '*'\n";
    check(Project {
        files: &[("pyproject.toml", manifest), ("app.py", "import six\n")],
        lock: "poetry lock",
        setup: &["poetry install"],
        test: "poetry run python app.py",
        stale: "sed -i /six/d pyproject.toml; poetry lock",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn cargo_keeps_no_program_of_the_projects_own() {
    check(Project {
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
            ),
            ("src/bin/tool.rs", "fn main() { itoa::Buffer::new(); }\n"),
        ],
        lock: "cargo generate-lockfile",
        setup: &[],
        test: "cargo build && target/debug/tool",
        stale: "mv src/bin/tool.rs src/bin/renamed.rs",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn go_keeps_no_test_result() {
    let test = "package app\nimport (\"os/exec\"; \"testing\")\n\
                func TestScript(t *testing.T) { if exec.Command(\"sh\", \"script.sh\").Run() != nil { t.Fail() } }\n";
    check(Project {
        files: &[
            ("go.mod", "module app\ngo 1.20\n"),
            ("app_test.go", test),
            ("script.sh", "true\n"),
        ],
        lock: "true",
        setup: &[],
        test: "CGO_ENABLED=0 go test ./...",
        stale: "echo false > script.sh",
    });
}

#[test]
#[ignore = "needs `make test-toolchains`"]
fn gradle_keeps_no_output_of_a_task_that_is_gone() {
    let build = "tasks.register('gen') { doLast { file('build').mkdirs(); file('build/old.txt').text = 'x' } }\n";
    check(Project {
        files: &[("build.gradle", build), ("settings.gradle", "")],
        lock: "true",
        setup: &[],
        test: "gradle -q --offline --no-daemon gen && test -e build/old.txt",
        stale: "sed -i s/old/new/ build.gradle",
    });
}
