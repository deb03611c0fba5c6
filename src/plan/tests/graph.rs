use proptest::prelude::*;

use super::*;

/// One contract to a line: its id, then its keys with `;` between them.
fn plan_of(lines: &str) -> String {
    let table = |line: &str| {
        line.trim()
            .split_once(' ')
            .map(|(id, keys)| contract(id, &keys.replace("; ", "\n")))
    };
    lines
        .lines()
        .map(|line| table(line).unwrap_or_else(|| contract(line.trim(), "")))
        .collect()
}

fn edges(plan: &Plan) -> String {
    let name = |node| {
        plan.graph
            .whole(node)
            .map_or_else(|| plan.units[node].id.to_string(), |id| format!("all {id}"))
    };
    let before = |unit| {
        plan.graph
            .before(unit)
            .into_iter()
            .map(move |(first, why)| format!("{} > {} ({why})", name(first), name(unit)))
    };
    joined((0..plan.units.len()).flat_map(before))
}

#[test]
fn edges_have_their_reasons() {
    let cases = [
        (
            "a depends_on = 'b'\nb\nc supersedes = 'a'; depends_on = 'a'",
            "b > a (depends_on), a > c (supersedes)",
        ),
        (
            "a inputs = 'new.js'\nb outputs = 'new.js'",
            "b > a (reads new.js)",
        ),
        (
            "a inputs = 'src/'\nb outputs = '**/*.ts'\nc outputs = 'src/a.js'",
            "b > a (reads src/), c > a (reads src/)",
        ),
        (
            "a inputs = 'lib/x.js'\nb outputs = 'lib/'",
            "b > a (reads lib/x.js)",
        ),
        (
            "a inputs = 'lib/x.js'\nb outputs = 'lib'",
            "b > a (reads lib/x.js)",
        ),
        (
            "a inputs = 'src/a.js'; outputs = 'src/b.js'\nb inputs = 'src/b.js'; outputs = 'src/a.js'",
            "",
        ),
        (
            "a inputs = 'src/a.js'; outputs = 'new.js'\nb inputs = 'new.js'; outputs = 'src/a.js'",
            "a > b (reads new.js)",
        ),
        (
            "a inputs = 'src/a.js'\nb outputs = 'src/a.js'; depends_on = 'a'",
            "a > b (depends_on)",
        ),
        // The last unit's claim on everything costs the others nothing.
        (
            "a inputs = 'src/b.js'\nb inputs = 'Makefile'; outputs = 'src/b.js'\nz outputs = '**'; depends_on = ['a', 'b']",
            "b > a (reads src/b.js), a > z (depends_on), b > z (depends_on)",
        ),
        (
            "a outputs = 'src/'\nb outputs = 'src/a.js'\nc outputs = 'src/a.js'",
            "a > b (takes turns on src/a.js), b > c (takes turns on src/a.js)",
        ),
        (
            "a inputs = 'Makefile'; outputs = 'Makefile'\nb inputs = 'Makefile'; outputs = 'Makefile'",
            "a > b (takes turns on Makefile)",
        ),
        (
            "a outputs = 'Makefile'; depends_on = 'b'\nb outputs = 'Makefile'",
            "b > a (depends_on)",
        ),
        (
            "a outputs = 'x'; depends_on = 'c'\nb outputs = 'x'\nc",
            "c > a (depends_on), a > b (takes turns on x)",
        ),
        (
            "a outputs = 'package.json'\nb inputs = 'package.json'; outputs = 'package.json'",
            "",
        ),
        (
            "e for_each = 'src/*.js'; inputs = 'src/'; outputs = '{{item}}'\nz inputs = 'src/*.js'",
            "all e > z (reads src/*.js)",
        ),
        (
            "e for_each = 'src/*.js'; outputs = '{{item}}'\nz depends_on = ['e:src/b.js']",
            "e:src/b.js > z (depends_on)",
        ),
        (
            "e for_each = 'src/*.js'; outputs = ['{{item}}', 'Makefile']",
            "e:src/a.js > e:src/b.js (takes turns on Makefile)",
        ),
        (
            "e for_each = 'src/*.js'; outputs = 'tests/**/*{{stem}}*'",
            "",
        ),
        (
            "a depends_on = 'b'\nb depends_on = 'c'\nc depends_on = 'a'",
            "error: cycle: a -> b -> c -> a",
        ),
        ("a depends_on = 'a'", "error: cycle: a -> a"),
        (
            "e for_each = 'src/*.js'; depends_on = 'z'\nz depends_on = 'e'",
            "error: cycle: e:src/a.js -> z -> e -> e:src/a.js",
        ),
        (
            "extract\nb depends_on = 'extarct'",
            "error: did you mean `extract`",
        ),
        (
            "e for_each = 'src/*.js'\nz supersedes = 'e:src/a.js'",
            "error: whole contracts",
        ),
        ("a\nA", "error: is taken by the contract at plan.toml:3"),
    ];
    assert_cases(&cases, |lines| {
        Ok(edges(&Fixture::new().load(&format!(
            "shared = 'package.json'\n{}",
            plan_of(lines)
        ))?))
    });
}

#[test]
fn order_by_orders_all_but_its_cycles() {
    let mut fixture = Fixture::with_files(["a", "b", "c", "d"]);
    let plan = plan_of("e for_each = '*'; outputs = '{{item}}'; order_by = 'imports'");
    fixture.order = Ok("./d\ta\r\na\tb\nb\tc\nc\tb\n\nelsewhere\ta\n".into());
    assert_eq!(
        edges(&fixture.plan(&plan)),
        "e:d > e:a (order_by), e:a > e:b (order_by)"
    );
    assert_eq!(fixture.plan(&plan).graph.critical_path(), [3, 0, 1]);
    fixture.order = Ok("a b".into());
    assert_refused(fixture.load(&plan), "printed \"a b\"");
    fixture.order = Err("exited 1".into());
    assert_refused(fixture.load(&plan), "`order_by` failed: exited 1");
}

#[test]
fn edges_grow_with_the_units_and_not_with_their_square() {
    let fixture = Fixture::with_files(
        (0..500).flat_map(|n| [format!("src/{n}.js"), format!("tests/{n}.js")]),
    );
    let mut lines = "a for_each = 'src/*'; inputs = 'src/'; outputs = '{{item}}'\n\
        b for_each = 'tests/*'; inputs = 'src/*.js'; outputs = '{{item}}'\n\
        c for_each = 'tests/*'; depends_on = 'b'; outputs = 'docs/'"
        .to_owned();
    lines.extend((0..500).map(|n| {
        format!("\nw{n} inputs = 'lib/'; outputs = 'lib/{n}.js'\nr{n} inputs = 'lib/*.js'")
    }));
    let plan = fixture.plan(&plan_of(&lines));
    assert!(
        plan.graph.edges().count() < 2 * plan.units.len(),
        "{}",
        plan.graph.edges().count()
    );
    let [(group, _)] = plan.graph.before(plan.find("r0").unwrap())[..] else {
        panic!("expected one group")
    };
    assert_eq!(plan.graph.before(group).len(), 500);
}

/// Whether each node can reach each other over the edges that `counts`.
fn reach(plan: &Plan, counts: impl Fn(&crate::plan::Reason) -> bool) -> Vec<Vec<bool>> {
    let nodes = plan.graph.node_count();
    let mut reach = vec![vec![false; nodes]; nodes];
    plan.graph
        .edges()
        .filter(|edge| counts(&edge.reason))
        .for_each(|edge| reach[edge.first][edge.then] = true);
    for via in 0..nodes {
        for (from, to) in (0..nodes).flat_map(|from| (0..nodes).map(move |to| (from, to))) {
            reach[from][to] |= reach[from][via] && reach[via][to];
        }
    }
    reach
}

proptest! {
    #![proptest_config(cases(300))]

    #[test]
    fn the_graph_agrees_with_a_comparison_of_all_pairs(
        contracts in prop::collection::vec((prop::collection::vec(0..9usize, 0..3), prop::collection::vec(0..9usize, 1..3), prop::option::of(0..8usize)), 1..8)
    ) {
        let paths = ["src/a.js", "src/b.js", "src/", "src/*.js", "**/*.ts", "api/retry.ts", "api/", "Makefile", "**/b*"];
        let list = |picks: &[usize]| format!("{:?}", picks.iter().map(|&pick| paths[pick]).chain(["none"]).collect::<Vec<_>>());
        // Stated edges run against plan order, and so form no cycle.
        let stated = |at: usize| contracts[at].2.filter(|&on| on > at && on < contracts.len());
        let table = |(at, (inputs, outputs, _)): (usize, &(Vec<_>, Vec<_>, _))| {
            let depends = stated(at).map(|on| format!("depends_on = 'u{on}'")).unwrap_or_default();
            contract(&format!("u{at}"), &format!("inputs = {}\noutputs = {}\n{depends}", list(inputs), list(outputs)))
        };
        let plan = Fixture::new().plan(&contracts.iter().enumerate().map(table).collect::<String>());
        let (ordered, blocked) = (reach(&plan, |_| true), reach(&plan, |reason| reason.blocks()));
        let units = &plan.units;
        let overlap = |a: &[crate::plan::Pattern], b: &[crate::plan::Pattern]| a.iter().any(|a| b.iter().any(|b| a.overlaps(b)));
        let wished = |a: usize, b: usize| a != b && (stated(b) == Some(a) || overlap(&units[a].outputs, &units[b].inputs));
        let mut wishes = petgraph::graphmap::DiGraphMap::<usize, ()>::new();
        let pairs = || (0..units.len()).flat_map(|a| (0..units.len()).map(move |b| (a, b)));
        pairs().filter(|&(a, b)| wished(a, b)).for_each(|(a, b)| _ = wishes.add_edge(a, b, ()));
        for (a, b) in pairs() {
            prop_assert!(!ordered[a][a], "a cycle through {a}");
            prop_assert!(a == b || !overlap(&units[a].outputs, &units[b].outputs) || ordered[a][b] || ordered[b][a], "{a} and {b} may clash");
            let on_a_cycle = wished(a, b) && petgraph::algo::has_path_connecting(&wishes, b, a, None);
            prop_assert!(!wished(a, b) || blocked[a][b] || on_a_cycle && stated(b) != Some(a), "{b} does not wait for {a}");
            let waits = plan.graph.before(b).iter().any(|(first, reason)| *first == a && reason.blocks());
            prop_assert!(!waits || wished(a, b), "{b} waits for {a} without cause");
        }
    }
}
