//! Random plans whose commands read, write and delete shared files, folders and caches, against the oracle.

use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::sandbox::{EVERY_MODE, in_worlds};
use crate::world::{TARGET, Unit, World, unit};

const TRACKED: &[&str] = &["a", "b", "dir/c", "dir/d", "link", "dir/sub/e"];
const PRIVATE: &[&str] = &[
    "out",
    "build/f",
    "deps/made",
    "deps/new",
    "$XDG_CACHE_HOME/g",
    "$TMPDIR/h",
];
const FOLDERS: &[&str] = &["dir", "dir/sub", "build", "deps"];
const SETUP: &str = "mkdir deps; cat a > deps/made || touch deps/made";
const UNITS: usize = 6;

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn edit(&mut self, paths: &[&'static str]) -> String {
        let (path, other) = (self.pick(paths), self.pick(paths));
        let edit = match self.below(6) {
            0 => format!("rm -f {path}"),
            1 => format!("test -L {path} || chmod +x {path}"),
            2 => format!("test -L {other} || mv {other} {path}"),
            3 if paths == TRACKED => format!("ln -sfn {} link", self.pick(&["a", "b", "dir/c"])),
            _ => format!("rm -f {path}; echo {} > {path}", self.below(3)),
        };
        format!("mkdir -p $(dirname {path}); {{ {edit}; }} 2>/dev/null || true")
    }

    /// A command that prints something of the state.
    fn look(&mut self) -> String {
        let path = self.pick(&[TRACKED, TRACKED, PRIVATE].concat());
        let look = match self.below(6) {
            0 => format!("ls {}", self.pick(FOLDERS)),
            1 => format!("test -x {path} && echo runs"),
            2 => format!("test -e {path} && echo exists"),
            3 => "git ls-files dir".to_owned(),
            _ => format!("cat {path}"),
        };
        format!("{{ {look}; }} 2>/dev/null || true")
    }

    fn command(&mut self) -> String {
        match self.below(8) {
            0 => format!("rm -rf {}", self.pick(&["build", "deps"])),
            1 => format!("cat {} > out || true", self.pick(TRACKED)),
            2 | 3 => self.edit(PRIVATE),
            // It fails for about a quarter of all that it can see.
            _ => {
                let seen = format!("{{ echo {}; {}; }}", self.below(2), self.look());
                format!("{seen} | cksum | awk '{{ exit $1 % 4 == 0 }}'")
            }
        }
    }
}

/// Units land one at a time in plan order, so the oracle can follow the run step by step.
fn compare_with_the_oracle(world: &World, seed: u8) {
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    world.sh("mkdir -p dir/sub; echo 0 | tee a b dir/c dir/sub/e; ln -s a link; printf 'out\\nbuild\\ndeps\\n' >> .gitignore");
    world.commit();
    let setup = [SETUP.to_owned()];
    let common: Vec<_> = (0..4).map(|_| dice.command()).collect();

    let mut units: Vec<Unit> = Vec::new();
    let mut in_force: Vec<Vec<String>> = Vec::new();
    let mut expected = String::new();
    world.sh("git branch expected");
    for number in 0..UNITS {
        let id = format!("u{number}");
        let work = format!("echo > {id}.txt; {}", dice.edit(TRACKED));
        let leftovers = dice.edit(PRIVATE);
        let command = |dice: &mut Dice| match dice.below(2) {
            0 => common[dice.below(common.len())].clone(),
            _ => dice.command(),
        };
        let commands: Vec<_> = (0..=dice.below(3)).map(|_| command(&mut dice)).collect();

        world.write(world.out.join("work.sh"), &work);
        world.sh("git checkout -q --detach expected; bash $OUT/work.sh; git add -A; git commit -qm next; git branch -f next; git checkout -q main");
        let lands = in_force
            .iter()
            .chain([&commands])
            .all(|commands| world.holds("next", &setup, commands));
        if lands {
            world.sh("git branch -f expected next");
            in_force.push(commands.clone());
        }
        write!(
            expected,
            " {id}:{}",
            if lands { "merged" } else { "rejected" }
        )
        .unwrap();

        let commands: Vec<_> = commands.iter().map(String::as_str).collect();
        units.push(
            unit(&id)
                .outputs(&["*.txt", "[ab]*", "lin*", "dir/**"])
                .work(&work)
                .also(&leftovers)
                .accept(&commands),
        );
        world.plan(&format!("setup = [{SETUP:?}]\nattempts = 1"), &units);
        let output = world.fanout("run");
        assert_eq!(
            world.states(),
            expected.trim(),
            "seed {seed}: {}\n{}",
            output.all(),
            world.read("plan.toml")
        );
    }
    world.sh(&format!("git diff --exit-code expected {TARGET}"));
}

/// `PROPTEST_CASES` tries more seeds, up to 256.
#[test]
fn every_verdict_is_the_oracles() {
    let cases = std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap());
    for seed in (0..=u8::MAX).take(cases) {
        in_worlds(EVERY_MODE, |world| compare_with_the_oracle(&world, seed));
    }
}
