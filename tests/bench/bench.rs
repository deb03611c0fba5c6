//! `make bench`: fanout's own cost, with scripted agents, default settings and a cold pool. It asserts no timings.
//!
//! With `PEER` set to a driver that takes `TASKS`, `JOBS`, `FILES` and `SLEEP` and ends its output with
//! `wall_s=SECONDS landed=N/N`, the first two workloads are compared with that peer. Otherwise the baseline is
//! `one_by_one.sh`.

#![allow(
    clippy::disallowed_methods,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod projects;
mod workload;
#[allow(unused_imports)]
#[path = "../it/world/mod.rs"]
mod world;

use std::process::Command;
use std::time::Instant;

use workload::Workload;
use world::{FANOUT, Output, World};

const INSTANT: Workload = Workload {
    units: 0,
    files: 2000,
    jobs: 8,
    work: 0,
    review: 0,
    checks: 0,
    chain: false,
};

fn main() {
    let asked: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let wants = |name: &str| asked.is_empty() || asked.iter().any(|word| word == name);
    if wants("wide") {
        against_baseline(
            "wide",
            Workload {
                units: 200,
                ..INSTANT
            },
        );
    }
    if wants("large") {
        against_baseline(
            "large",
            Workload {
                units: 96,
                files: 50_000,
                jobs: 4,
                ..INSTANT
            },
        );
    }
    if wants("slow") {
        against_ideal(
            "slow",
            Workload {
                units: 32,
                work: 2,
                review: 1,
                checks: 3,
                ..INSTANT
            },
            "run",
            15.0,
        );
    }
    if wants("chain") {
        let chain = Workload {
            units: 12,
            work: 1,
            review: 1,
            checks: 2,
            chain: true,
            ..INSTANT
        };
        against_ideal("chain", chain, "run --speculate", 17.0);
    }
    for project in projects::PROJECTS
        .iter()
        .filter(|project| wants(project.name))
    {
        let tools = std::env::var("FANOUT_TEST_TOOLS").expect("run this with `make bench`");
        for sandbox in ["bubblewrap", "landlock"] {
            project.measure(sandbox, &tools);
        }
    }
    if wants("small") {
        let small = Workload {
            units: 10,
            ..INSTANT
        };
        let world = small.build();
        println!("small   10 units {:.2} s", small.time(&world, "run").0);
        time_commands(&world);
    }
    if wants("scale") {
        scale();
    }
    if wants("check") {
        let world = Workload {
            units: 20_000,
            files: 20_000,
            ..INSTANT
        }
        .build();
        println!("check   20,000 units: {:.3} s", median(&world, "check"));
    }
}

fn against_baseline(name: &str, workload: Workload) {
    let (seconds, _) = workload.time(&workload.build(), "run");
    let (whose, theirs) = match std::env::var_os("PEER") {
        Some(driver) => ("the peer", peer(Command::new(driver), workload)),
        None => ("the plain script", workload.time_plain_script()),
    };
    println!(
        "{name:<7} {seconds:.2} s; {whose} {theirs:.2} s; {:.1}× as fast",
        theirs / seconds
    );
}

fn peer(
    mut driver: Command,
    Workload {
        units, files, jobs, ..
    }: Workload,
) -> f64 {
    let settings = [
        ("TASKS", units),
        ("JOBS", jobs),
        ("FILES", files),
        ("SLEEP", 0),
        ("LIMIT", 1800),
    ];
    let output = Output::from(
        driver
            .envs(settings.map(|(name, value)| (name, value.to_string())))
            .output()
            .unwrap(),
    );
    let output = output
        .exits(0)
        .says(&format!("landed={units}/{units}"))
        .stdout;
    output
        .rsplit("wall_s=")
        .next()
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn against_ideal(name: &str, workload: Workload, command: &str, ideal: f64) {
    let (seconds, _) = workload.time(&workload.build(), command);
    println!(
        "{name:<7} {seconds:.2} s; ideal {ideal} s; {:.2}× the ideal",
        seconds / ideal
    );
}

/// Both sizes use one repository's worth of files, so that only the number of units differs.
fn scale() {
    let [small, large] = [1000, 10_000].map(|units| Workload {
        units,
        files: 10_000,
        ..INSTANT
    });
    let (small_seconds, _) = small.time(&small.build(), "run");
    let world = large.build();
    let (seconds, megabytes) = large.time(&world, "run");
    let ratio = seconds / small_seconds;
    println!(
        "scale   1,000 units {small_seconds:.1} s; 10,000 units {seconds:.1} s; {ratio:.1}×; peak {megabytes} MB"
    );
    time_commands(&world);
}

/// Every command that reads or changes a finished run. Those that can be repeated are timed five times.
fn time_commands(world: &World) {
    for command in [
        "status",
        "status --json",
        "show t5",
        "run",
        "check",
        "report --markdown",
    ] {
        println!("        {command}: {:.3} s", median(world, command));
    }
    for command in [
        "report --html ../report.html",
        "verify",
        "pr --no-push",
        "revert t5",
        "rerun t5",
        "clean",
    ] {
        println!("        {command}: {:.2} s", once(world, command));
    }
}

fn median(world: &World, command: &str) -> f64 {
    let mut times = [(); 5].map(|()| once(world, command));
    times.sort_by(f64::total_cmp);
    times[2]
}

fn once(world: &World, command: &str) -> f64 {
    let started = Instant::now();
    Output::from(
        world
            .command(FANOUT)
            .args(command.split(' '))
            .output()
            .unwrap(),
    )
    .exits(0);
    started.elapsed().as_secs_f64()
}
