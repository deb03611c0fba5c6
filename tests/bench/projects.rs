//! Per-file migrations of real packages, with their real `setup`, linters and tests.
//!
//! The ideal is measured without fanout: one `setup`, each unit's commands once on all cores, and `checks` twice.

use std::time::Instant;

use crate::world::World;

pub struct Project {
    pub name: &'static str,
    /// Puts the package's files in the current directory.
    fetch: &'static str,
    setup: &'static str,
    for_each: &'static str,
    comment: &'static str,
    /// `ITEM` stands for the unit's file.
    acceptance: &'static [&'static str],
    checks: &'static str,
}

pub const PROJECTS: &[Project] = &[
    Project {
        name: "npm",
        fetch: "npm pack --silent object-inspect@1.13.4 | xargs tar --strip-components=1 -xf; rm *.tgz .eslintrc
            npm pkg delete scripts devDependencies.@ljharb/eslint-config devDependencies.nyc devDependencies.npmignore
            npm pkg delete devDependencies.auto-changelog devDependencies.@pkgjs/support
            echo '{\"root\": true, \"env\": {\"es2020\": true}, \"rules\": {\"semi\": 2}}' > .eslintrc.json
            npm install --silent --package-lock-only",
        setup: "npm ci --no-audit",
        for_each: "test/*.js",
        comment: "//",
        acceptance: &["node_modules/.bin/eslint ITEM", "node ITEM"],
        checks: "node_modules/.bin/tape test/*.js",
    },
    Project {
        name: "uv",
        fetch: "pip download --quiet --no-deps --no-binary boltons boltons==25.0.0; tar --strip-components=1 -xf *.gz; rm *.gz",
        setup: "uv venv --quiet; uv pip install --quiet --editable . pytest==8.3.5 pyflakes==3.2.0",
        for_each: "tests/test_*.py",
        comment: "#",
        acceptance: &[".venv/bin/pytest -q ITEM"],
        checks: ".venv/bin/pytest -q tests",
    },
    Project {
        name: "cargo",
        fetch: "cargo info --quiet globset@0.4.16; tar --strip-components=1 -xf ~/.cargo/registry/cache/*/globset-0.4.16.crate
            cargo generate-lockfile",
        setup: "cargo fetch --locked",
        for_each: "src/*.rs",
        comment: "//",
        acceptance: &["cargo check --locked"],
        checks: "cargo test --locked --lib",
    },
    // fanout has not been tuned on the next three.
    Project {
        name: "npm-2",
        fetch: "npm pack --silent minimist@1.2.8 | xargs tar --strip-components=1 -xf; rm *.tgz .eslintrc
            npm pkg delete scripts devDependencies; npm pkg set devDependencies.tape=5.9.0 devDependencies.eslint=8.57.1
            echo '{\"root\": true, \"env\": {\"es2020\": true}, \"rules\": {\"semi\": 2}}' > .eslintrc.json
            npm install --silent --package-lock-only",
        setup: "npm ci --no-audit",
        for_each: "test/*.js",
        comment: "//",
        acceptance: &["node_modules/.bin/eslint ITEM", "node ITEM"],
        checks: "node_modules/.bin/tape test/*.js",
    },
    Project {
        name: "uv-2",
        fetch: "pip download --quiet --no-deps --no-binary toolz toolz==1.0.0; tar --strip-components=1 -xf *.gz; rm *.gz",
        setup: "uv venv --quiet; uv pip install --quiet pytest==8.3.5 pycodestyle==2.12.1",
        for_each: "toolz/tests/test_*.py",
        comment: "#",
        acceptance: &[".venv/bin/pycodestyle --select=E9 ITEM", ".venv/bin/python -m pytest -q ITEM"],
        checks: ".venv/bin/python -m pytest -q toolz/tests",
    },
    Project {
        name: "cargo-2",
        fetch: "cargo info --quiet walkdir@2.5.0; tar --strip-components=1 -xf ~/.cargo/registry/cache/*/walkdir-2.5.0.crate
            cargo generate-lockfile",
        setup: "cargo fetch --locked",
        for_each: "src/*.rs",
        comment: "//",
        acceptance: &["cargo check --locked"],
        checks: "cargo test --locked --lib",
    },
];

impl Project {
    /// `tools` goes in front of PATH.
    pub fn measure(&self, sandbox: &str, tools: &str) {
        let mut world = World::bare_ground();
        world.use_tools(tools);
        world.sh(self.fetch);
        world.write(
            ".gitignore",
            "node_modules\n.venv\ntarget\n__pycache__\n.pytest_cache\n*.egg-info\n",
        );
        world.sh("git init -q; git add -A; git commit -qm base");
        let items: Vec<_> = world
            .sh(&format!("ls {}", self.for_each))
            .lines()
            .map(str::to_owned)
            .collect();

        // The first `setup` fills the package cache, and the first test run compiles the dependencies.
        let once = timed(|| {
            world.sh(&format!(
                "git clone -q . ../ideal; cd ../ideal; {}",
                self.setup
            ))
        });
        let checks = || timed(|| world.sh(&format!("cd ../ideal; {}", self.checks)));
        let first_checks = checks();
        let commands_of = |item: &str| {
            let edit = format!("echo '{} migrated' >> {item}", self.comment);
            let commands = self.acceptance.join("; ").replace("ITEM", item);
            timed(|| world.sh(&format!("cd ../ideal; {edit}; {commands}")))
        };
        let commands: Vec<_> = items.iter().map(|item| commands_of(item)).collect();
        let last_checks = checks();
        let cores = std::thread::available_parallelism().unwrap().get() as f64;
        let ideal = once + first_checks + commands.iter().sum::<f64>() / cores + last_checks;

        let (last, rest) = items.split_last().unwrap();
        self.write_plan(&world, sandbox, rest);
        let most = timed(|| world.fanout("run ../plan.toml").exits(0).stdout);
        self.write_plan(&world, sandbox, &items);
        let one_more = timed(|| world.fanout("run ../plan.toml").exits(0).stdout);
        assert_eq!(
            world.sh("git grep -l migrated$ fanout/plan | wc -l"),
            items.len().to_string(),
            "{last}"
        );

        let last_commands = commands[items.len() - 1];
        let ideal = ideal - last_commands / cores;
        let megabytes = |paths: &str| -> f64 {
            world
                .sh(&format!("du -smc {paths} | tail -1 | cut -f1"))
                .parse()
                .unwrap()
        };
        println!(
            "{:<7} {sandbox}: {} units {most:.1} s, ideal {ideal:.1} s, {:.2}×; one more {one_more:.1} s, {:.2}×; disk {:.1}×",
            self.name,
            rest.len(),
            most / ideal,
            one_more / (last_commands + last_checks),
            megabytes("~/.local/state/fanout") / megabytes("../ideal"),
        );
    }

    fn write_plan(&self, world: &World, sandbox: &str, items: &[String]) {
        let Self {
            setup,
            checks,
            comment,
            ..
        } = self;
        let mut plan = format!(
            "worker = 'w'\nreviewer = 'r'\nsetup = {setup:?}\nchecks = {checks:?}\nsandbox.mode = '{sandbox}'\n\
             [agents.w]\ncommand = 'echo \"{comment} migrated\" >> $FANOUT_FILE'\n[agents.r]\ncommand = 'true'\n"
        )
        .replace("$FANOUT_FILE", "$(sed -n ${FANOUT_UNIT#u}p $FANOUT_PLAN_DIR/items)");
        for (number, item) in (1..).zip(items) {
            let acceptance: Vec<_> = self
                .acceptance
                .iter()
                .map(|command| command.replace("ITEM", item))
                .collect();
            plan += &format!(
                "[[contract]]\nid = 'u{number}'\ngoal = 'Migrate {item}.'\ninputs = '{item}'\noutputs = '{item}'\n\
                 forbidden = '.gitignore'\nacceptance = {acceptance:?}\n"
            );
        }
        world.write("../items", items.join("\n") + "\n");
        world.write("../plan.toml", plan);
    }
}

fn timed(work: impl FnOnce() -> String) -> f64 {
    let started = Instant::now();
    let printed = work();
    if std::env::var_os("VERBOSE").is_some() && printed.contains("merged") {
        println!("{printed}");
    }
    started.elapsed().as_secs_f64()
}
