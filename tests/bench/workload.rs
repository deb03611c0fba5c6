//! A repository of small files, and a plan in which each unit edits one of them.

use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::world::World;

/// `work`, `review` and `checks` are in seconds.
#[derive(Clone, Copy)]
pub struct Workload {
    pub units: usize,
    pub files: usize,
    pub jobs: usize,
    pub work: u32,
    pub review: u32,
    pub checks: u32,
    /// Whether each unit depends on the one before it.
    pub chain: bool,
}

impl Workload {
    pub fn build(self) -> World {
        let Self {
            units,
            files,
            jobs,
            work,
            review,
            checks,
            chain,
        } = self;
        let world = World::bare_ground();
        (0..files.max(units + 1))
            .for_each(|index| world.write(file(index), format!("file {index}\nstate: todo\n")));
        let worker = r#"'sh "$FANOUT_PLAN_DIR/tasks/$FANOUT_UNIT.sh"'"#;
        // A real test suite reads the sources, so its pass cannot be reused after a change.
        let reads = if checks > 0 {
            "grep -rc state src > /dev/null; "
        } else {
            ""
        };
        let mut plan = format!(
            "worker = 'w'\nreviewer = 'r'\njobs = {jobs}\nchecks = '{reads}sleep {checks}'\n"
        );
        plan +=
            &format!("[agents.w]\ncommand = {worker}\n[agents.r]\ncommand = 'sleep {review}'\n");
        let mut list = String::new();
        for index in 1..=units {
            let (id, file) = (format!("t{index}"), file(index));
            let check = format!("grep -q done-{id} {file}");
            let _ = write!(
                plan,
                "[[contract]]\nid = '{id}'\ngoal = 'Mark {file} as done.'\ninputs = '{file}'\noutputs = '{file}'\n"
            );
            let _ = writeln!(plan, "forbidden = 'tests/**'\nacceptance = '{check}'");
            if chain && index > 1 {
                let _ = writeln!(plan, "depends_on = 't{}'", index - 1);
            }
            let script = format!(
                "echo start $(date +%s.%N)\nsleep {work}\nsed -i s/todo/done-{id}/ {file}\necho end $(date +%s.%N)\n"
            );
            world.write(format!("../plan/tasks/{id}.sh"), script);
            let _ = writeln!(list, "{id} {check}");
        }
        world.write("../plan/plan.toml", plan);
        world.write("../plan/list", list);
        world.sh(
            "ln -s ../plan/plan.toml plan.toml; git init -q; echo plan.toml > .git/info/exclude",
        );
        world.sh("git add -A; git -c gc.auto=0 commit -qm base; git gc -q; sync");
        world
    }

    /// The seconds that a run takes, and the most megabytes that fanout's own process holds.
    pub fn time(self, world: &World, command: &str) -> (f64, u64) {
        let (started, mut kilobytes) = (Instant::now(), 0);
        let mut run = world.start(command);
        while !run.has_ended() {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", run.pid().as_raw_nonzero()))
                    .unwrap_or_default();
            let peak = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .split_whitespace()
                    .next()?
                    .parse()
                    .ok()
            });
            kilobytes = peak.unwrap_or(kilobytes);
            std::thread::sleep(Duration::from_millis(10));
        }
        let seconds = started.elapsed().as_secs_f64();
        run.wait().exits(0);
        self.assert_all_landed(world, "fanout/plan");
        (seconds, kilobytes / 1024)
    }

    pub fn time_plain_script(self) -> f64 {
        let world = self.build();
        world.write("../one_by_one.sh", include_str!("one_by_one.sh"));
        let started = Instant::now();
        world.sh(&format!("bash ../one_by_one.sh {}", self.jobs));
        let seconds = started.elapsed().as_secs_f64();
        self.assert_all_landed(&world, "main");
        seconds
    }

    fn assert_all_landed(self, world: &World, branch: &str) {
        assert_eq!(
            world.sh(&format!("git grep -l done- {branch} | wc -l")),
            self.units.to_string()
        );
    }
}

fn file(index: usize) -> String {
    format!("src/d{:02}/f{index:04}.txt", index % 40)
}
