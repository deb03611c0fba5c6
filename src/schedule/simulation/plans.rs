//! The plans that are simulated.

use super::*;

impl World {
    /// `units` approved units in the queue, and no trouble.
    pub(super) fn quiet(units: usize) -> Self {
        let mut world = Self::with_units(TestRng::from_seed(RngAlgorithm::ChaCha, &[0; 32]), units);
        for (unit, progress) in world.saved.iter_mut().enumerate() {
            let change = Change {
                base: CommitId::new("root"),
                commit: CommitId::new(format!("c{unit}")),
            };
            world.checked.insert(change.clone());
            world.approvals.insert(change.clone(), 1);
            progress.state = State::Queued;
            progress.candidate = Some(Candidate {
                change,
                approvals: world.spec.units[unit].reviewers.clone(),
                stale: false,
                origin: Origin::Worker,
            });
        }
        world
    }

    pub(super) fn new(seed: u32) -> Self {
        let mut bytes = [0; 32];
        bytes[..4].copy_from_slice(&seed.to_le_bytes());
        let mut world = Self::with_units(
            TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
            1 + seed as usize % 14,
        );
        world.trouble = [0, 5, 15, 25][world.below(4)];
        world.requests_left = [0, 6][world.below(2)];
        let units = world.spec.units.len();
        // The last node is a group. Edges follow a shuffled order, so some run against the plan's.
        let mut order: Vec<_> = (0..=units).collect();
        order.sort_by_cached_key(|_| world.below(1000));
        for (position, &then) in order.iter().enumerate() {
            for &first in &order[..position] {
                if world.below(100) < 18 {
                    let blocks = first == units || then == units || world.below(3) > 0;
                    world.spec.edges.push(Edge {
                        first,
                        then,
                        blocks,
                    });
                }
            }
        }
        let [jobs, checks, reviews, batch, coins] = [4, 3, 3, 4, 8].map(|bound| world.below(bound));
        let spec = &mut world.spec;
        (spec.nodes, spec.jobs, spec.check_jobs, spec.review_jobs) =
            (units + 1, jobs + 1, checks + 1, reviews + 1);
        spec.batch = [1, 3, usize::MAX, usize::MAX][batch];
        (spec.speculate, spec.merge_in_plan_order) = (coins & 1 > 0, coins & 2 > 0);
        spec.cost_limit = (coins & 4 > 0).then_some(4.0);
        for unit in 0..units {
            let extra = [
                None,
                None,
                Some(Reviewer::Human),
                Some(Reviewer::Agent(AgentName::new("strong"))),
            ];
            let extra = extra[world.below(4)].clone();
            world.spec.units[unit].reviewers.extend(extra);
            world.spec.units[unit].has_codemod = (seed as usize + unit).is_multiple_of(3);
        }
        let codemod = AgentName::codemod();
        world.spec.agents.insert(codemod, AgentRule::default());
        world
    }

    pub(super) fn with_units(rng: TestRng, units: usize) -> Self {
        let [cheap, strong] = ["cheap", "strong"].map(AgentName::new);
        let unit = |index| UnitSpec {
            acceptance: Vec::new(),
            id: UnitId::new(format!("u{index}")),
            contract: ContractHash::new("hash"),
            workers: vec![cheap.clone(), strong.clone()],
            reviewers: vec![Reviewer::Agent(cheap.clone())],
            has_codemod: false,
            attempts: 3,
            weight: Duration::from_secs(1),
            wanted: true,
            allows_scope_miss: false,
        };
        let rule = |jobs| AgentRule {
            jobs,
            stagger: Duration::from_secs(1),
            metered: true,
        };
        let spec = Spec {
            is_eval: false,
            units: (0..units).map(unit).collect(),
            nodes: units,
            edges: Vec::new(),
            may_change: Arc::new(|unit, _| unit % 3 > 0),
            agents: BTreeMap::from([(cheap.clone(), rule(None)), (strong.clone(), rule(Some(1)))]),
            jobs: 4,
            check_jobs: 4,
            review_jobs: 4,
            batch: usize::MAX,
            merge_in_plan_order: false,
            speculate: false,
            cost_limit: None,
            token_limit: None,
            until: None,
            wait_for_people: true,
        };
        let target = CommitId::new("root");
        Self {
            rng,
            trouble: 0,
            saved: vec![Progress::new(ContractHash::new("hash")); units],
            spec,
            now: Timestamp::UNIX_EPOCH,
            spent: Usage::default(),
            commits: BTreeMap::from([(target.clone(), Vec::new())]),
            target,
            green: BTreeSet::new(),
            checked: BTreeSet::new(),
            approvals: BTreeMap::new(),
            poisoned: BTreeSet::new(),
            jobs: Vec::new(),
            next_id: 0,
            middle_probes: 0,
            requests_left: 0,
            is_steered: false,
            seen: BTreeSet::new(),
        }
    }
}
