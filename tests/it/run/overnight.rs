//! The records of a long migration, written without running it: two contracts around a large `for_each`.

use std::collections::HashMap;
use std::time::Duration;

use fanout::journal::{Header, Journal};
use fanout::model::*;
use fanout::report::Board;
use jiff::Timestamp;

use crate::world::{TARGET, World, unit};

/// Text that would do harm if it were taken for markup, or sent to a terminal.
pub const HOSTILE: &str = "</script><!-- <img src=x onerror=\"document.title='owned'\"> ]]> \x1b]0;owned\x07\x1b[2J | `x` [a](b) @all \u{ffff}";
pub const JOURNAL: &str = ".git/fanout/plans/plan";
const JOBS: usize = 8;

pub struct Night {
    pub board: Board,
    pub records: Vec<Record>,
    start: Timestamp,
}

impl Night {
    /// `prepare`, then `convert` for `items` files, then `clean-up`. Of each hundred files, five are rejected
    /// for one cause and one for another; one in seven of the rest needs a second attempt.
    pub fn new(items: usize) -> Self {
        let board = Board::new(
            PlanName::new("plan"),
            TARGET.to_owned(),
            Usage::default(),
            Vec::new(),
        );
        let mut night = Self {
            board,
            records: Vec::new(),
            start: Timestamp::now()
                .checked_add(Duration::from_secs(3600))
                .unwrap(),
        };
        night.started(items + 2);
        let mut free = [night.unit("prepare", 0, Vec::new()); JOBS];
        for item in 0..items {
            let failures = match (item % 100, item % 7) {
                (20 | 40 | 60 | 80 | 99, _) => vec![missing_module(item); 3],
                (3, _) => vec![review(HOSTILE); 3],
                (_, 5) => vec![review("The error is swallowed; the old code threw it.")],
                _ => Vec::new(),
            };
            let job = (0..JOBS).min_by_key(|&job| free[job]).unwrap();
            free[job] = night.unit(&format!("convert:{}", file(item)), free[job], failures);
        }
        let end = free.into_iter().max().unwrap();
        let reason = Some(Reason::Needs {
            units: vec![(UnitId::new(format!("convert:{}", file(3))), State::Rejected)],
            more: 0,
        });
        night.stand(
            "clean-up",
            end,
            Progress {
                state: State::Blocked,
                reason,
                ..fresh()
            },
        );
        for at in (600..end).step_by(600).chain([end]) {
            let (purpose, result) = (GatePurpose::Merge, GateResult::Passed);
            night.at(
                at,
                Event::GateEnded {
                    purpose,
                    units: 40,
                    result,
                    millis: 50_000,
                },
            );
        }
        night.at(
            end,
            Event::Flaky {
                command: Shell::new("npm test"),
            },
        );
        night.at(
            end,
            Event::RunEnded {
                outcome: Outcome::Failed,
            },
        );
        night.records.sort_by_key(|record| record.at);
        night
    }

    /// A repository with the plan for this night, and the night in its journal. Only `prepare` really runs.
    pub fn world(&self) -> World {
        let world = World::new();
        let items = self
            .board
            .units
            .iter()
            .filter_map(|(id, _)| id.as_str().strip_prefix("convert:"));
        items.for_each(|item| world.write(item, "old\n"));
        world.commit();
        let convert = unit("convert")
            .key("for_each = 'src/**/*.js'")
            .after("prepare")
            .outputs(&["{{item}}"]);
        world.plan(
            "",
            &[unit("prepare"), convert, unit("clean-up").after("convert")],
        );
        world.fanout("run --only prepare").exits(0);

        // Every unit that landed gets the one real commit, so that it has a diff.
        let commit = CommitId::new(world.unit("prepare")["commit"].as_str().unwrap());
        let mut journal = Journal::open(&world.repo.join(JOURNAL)).unwrap().unwrap();
        let header = Header {
            usage: self.board.usage,
            ..journal.header().unwrap().unwrap()
        };
        let saved: HashMap<_, _> = journal
            .units()
            .unwrap()
            .into_iter()
            .map(|(id, place, old)| (id, (place, old.contract)))
            .collect();
        let written = journal.write(|writes| {
            for (id, progress) in &self.board.units {
                let ((place, contract), commit) =
                    (saved[id].clone(), progress.landed().map(|_| commit.clone()));
                writes.unit(
                    id,
                    place,
                    &Progress {
                        contract,
                        commit,
                        ..progress.clone()
                    },
                )?;
            }
            self.records
                .iter()
                .try_for_each(|record| writes.event(record))?;
            writes.header(&header)
        });
        written.unwrap();
        world
    }

    fn started(&mut self, units: usize) {
        let (plan, target) = (self.board.plan.clone(), self.board.target.clone());
        let (workers, reviewers) = (vec![AgentName::new("claude")], vec!["codex".to_owned()]);
        self.at(
            0,
            Event::RunStarted {
                plan,
                target,
                units,
                jobs: JOBS,
                workers,
                reviewers,
                sandbox: SandboxMode::Bubblewrap,
            },
        );
    }

    /// Takes a unit through a try for each failure, and a last one unless there are three. Returns when it ends.
    fn unit(&mut self, id: &str, mut second: u64, failures: Vec<Failure>) -> u64 {
        let (unit, mut progress) = (UnitId::new(id), fresh());
        for (r#try, failure) in (1..=3).zip(failures.into_iter().map(Some).chain([None])) {
            let last = if matches!(failure, Some(Failure::Acceptance { .. })) {
                Stage::Check
            } else {
                Stage::Review
            };
            for stage in [Stage::Work, Stage::Check, Stage::Review]
                .into_iter()
                .filter(|stage| *stage <= last)
            {
                second = self.stage(
                    &unit,
                    r#try,
                    stage,
                    second,
                    failure.is_some() && stage == last,
                );
            }
            progress.tries = r#try;
            if let Some(failure) = failure {
                (progress.state, progress.spent) = (State::Rejected, r#try);
                (progress.reason, progress.failure) = (Some(Reason::Failed), Some(failure.clone()));
                self.at(
                    second,
                    Event::AttemptFailed {
                        unit: unit.clone(),
                        r#try,
                        attempt: r#try,
                        counted: true,
                        failure,
                    },
                );
            } else {
                let commit = CommitId::new(text::digest(id, 40));
                let change = Change {
                    base: CommitId::new("0".repeat(40)),
                    commit: commit.clone(),
                };
                let candidate = Some(Candidate {
                    change,
                    approvals: Vec::new(),
                    stale: false,
                    origin: Origin::Worker,
                });
                let state = State::Queued;
                self.at(
                    second,
                    Event::Unit {
                        unit: unit.clone(),
                        state,
                        attempt: r#try,
                        commit: None,
                        reason: None,
                    },
                );
                progress = Progress {
                    state: State::Merged,
                    commit: Some(commit),
                    candidate,
                    failure: None,
                    reason: None,
                    ..progress
                };
            }
        }
        self.stand(id, second, progress);
        second
    }

    fn stage(&mut self, unit: &UnitId, r#try: u32, stage: Stage, second: u64, fails: bool) -> u64 {
        let (agent, seconds) = match stage {
            Stage::Work => (
                Some(AgentName::new("claude")),
                30 + self.records.len() as u64 * 37 % 61,
            ),
            Stage::Check => (None, 6),
            Stage::Review => (Some(AgentName::new("codex")), 12),
        };
        let usage = Usage {
            input_tokens: 2000,
            cached_tokens: 18_000,
            output_tokens: 900,
            cost_usd: 0.02,
            unpriced_runs: 0,
        };
        let usage = agent.as_ref().map(|_| usage);
        self.board.usage += usage.unwrap_or_default();
        let lesson = Lesson {
            kind: LessonKind::Trap,
            text: "Import with the .js suffix, even in TypeScript.".to_owned(),
        };
        self.at(
            second,
            Event::StageStarted {
                unit: unit.clone(),
                stage,
                r#try,
                attempt: r#try,
                agent: agent.clone(),
            },
        );
        let ended = StageEnded {
            unit: unit.clone(),
            result: if fails {
                StageResult::Failed
            } else {
                StageResult::Passed
            },
            millis: seconds * 1000,
            child_millis: seconds * 1000 - 20,
            setup_millis: None,
            skills: Vec::new(),
            lessons: Vec::from_iter((fails && stage == Stage::Review).then_some(lesson)),
            summary: None,
            out_of_scope: Vec::new(),
            host: None,
            change: None,
            reason: None,
            stage,
            r#try,
            agent,
            usage,
        };
        self.at(second + seconds, Event::StageEnded(ended));
        second + seconds
    }

    fn stand(&mut self, id: &str, second: u64, progress: Progress) {
        let unit = UnitId::new(id);
        let (state, attempt, commit, reason) = (
            progress.state,
            progress.attempts(),
            progress.commit.clone(),
            progress.explanation(),
        );
        self.at(
            second,
            Event::Unit {
                unit: unit.clone(),
                state,
                attempt,
                commit,
                reason,
            },
        );
        self.board.units.push((unit, progress));
    }

    fn at(&mut self, second: u64, event: Event) {
        self.records.push(Record {
            at: self.start.checked_add(Duration::from_secs(second)).unwrap(),
            event,
        });
    }
}

pub fn file(item: usize) -> String {
    format!("src/part{:03}/file{item}.js", item / 100)
}

fn fresh() -> Progress {
    Progress::new(ContractHash::new("0"))
}

fn missing_module(item: usize) -> Failure {
    let output = format!(
        "{}(3,9): error TS2307: Cannot find module './util{item}'.\n",
        file(item)
    );
    let (command, ending) = (Shell::new("npx tsc --noEmit"), "exited 2".to_owned());
    Failure::Acceptance {
        failed: CommandFailure {
            command,
            code: Some(2),
            ending,
            output,
            hint: None,
            log: None,
        },
    }
}

fn review(message: &str) -> Failure {
    let finding = Finding {
        path: Some("src/a.ts".to_owned()),
        line: Some(14),
        message: message.to_owned(),
    };
    Failure::Review {
        reviewer: "codex".to_owned(),
        findings: vec![finding],
    }
}
