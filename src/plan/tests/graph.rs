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
            "a > b (reads src/b.js)",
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
            "a > b (reads package.json)",
        ),
        ("a outputs = 'package.json'\nb outputs = 'package.json'", ""),
        (
            "a inputs = 'Makefile'; outputs = 'Makefile'\nb outputs = 'Makefile'",
            "a > b (takes turns on Makefile)",
        ),
        (
            "add outputs = 'Makefile'\ndrop outputs = 'Makefile'; depends_on = 'use'\nuse inputs = 'Makefile'",
            "add > drop (takes turns on Makefile), use > drop (depends_on), add > use (reads Makefile)",
        ),
        (
            "a outputs = 'y'; depends_on = 'c'\nb outputs = 'x'\nc outputs = 'x'",
            "c > a (depends_on), b > c (takes turns on x)",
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
fn each_edge_that_is_left_out_has_its_reason() {
    let cases = [
        ("a inputs = 'Makefile'\nb outputs = 'Makefile'", ""),
        (
            "add outputs = 'Makefile'\nuse inputs = 'Makefile'\ndrop outputs = 'Makefile'",
            "drop > use (PlanOrder)",
        ),
        (
            "a inputs = 'Makefile'\nb outputs = 'Makefile'; depends_on = 'a'",
            "b > a (Cycle)",
        ),
        (
            "e for_each = 'src/*.js'; inputs = 'src/'; outputs = '{{item}}'",
            "e > e:src/b.js (SameForEach)",
        ),
    ];
    assert_cases(&cases, |lines| {
        let plan = Fixture::new().load(&plan_of(lines))?;
        Ok(joined(plan.graph.omitted.iter().map(|(edge, why)| {
            format!(
                "{} > {} ({why:?})",
                plan.label(edge.first),
                plan.label(edge.then)
            )
        })))
    });
}

#[test]
fn the_opposite_of_an_earlier_command_needs_supersedes() {
    let needed = "error: supersedes: [a]";
    let cases = [
        (
            "a acceptance = 'grep -q old f'\nb acceptance = '! grep -n \"old\" f'",
            needed,
        ),
        (
            "a acceptance = 'make && test -f f'\nb acceptance = '[ ! -e f ]'",
            needed,
        ),
        ("a acceptance = '! ./old'\nb acceptance = './old'", needed),
        (
            "b acceptance = '! ./old'; depends_on = 'a'\na acceptance = './old'",
            needed,
        ),
        (
            "a acceptance = './old'\nb acceptance = '! ./old'; supersedes = 'a'",
            "ok",
        ),
        (
            "a acceptance = './old'\nb supersedes = 'a'\nc acceptance = '! ./old'",
            "ok",
        ),
        (
            "a acceptance = 'grep -q old f'\nb acceptance = '! grep -q old g'",
            "ok",
        ),
        (
            "a acceptance = 'cd x && test -f f'\nb acceptance = 'test ! -f f'",
            "ok",
        ),
    ];
    assert_cases(&cases, |lines| {
        Fixture::new()
            .load(&plan_of(lines))
            .map(|_| "ok".to_owned())
    });
}

#[test]
fn order_by_orders_all_but_its_cycles() {
    let mut fixture = Fixture::with_files(["a", "b", "c", "d"]);
    let plan = plan_of("e for_each = '*'; outputs = '{{item}}'; order_by = 'imports'");
    fixture.printed = Ok("./d\ta\r\na\tb\nb\tc\nc\tb\n\nelsewhere\ta\n".into());
    assert_eq!(
        edges(&fixture.plan(&plan)),
        "e:d > e:a (order_by), e:a > e:b (order_by)"
    );
    assert_eq!(fixture.plan(&plan).graph.critical_path(), [3, 0, 1]);
    fixture.printed = Ok("a b".into());
    assert_refused(fixture.load(&plan), "printed \"a b\"");
    fixture.printed = Err("exited 1".into());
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
        plan.graph.edges().count() < 4 * plan.units.len(),
        "{}",
        plan.graph.edges().count()
    );
    let waits_for = reach_from(&plan, plan.find("r250").unwrap());
    assert!((0..500).all(|n| waits_for[plan.find(&format!("w{n}")).unwrap()]));
}

/// For each node, whether `unit` waits for it.
fn reach_from(plan: &Plan, unit: usize) -> Vec<bool> {
    let mut reached = vec![false; plan.graph.node_count()];
    let mut open = vec![unit];
    while let Some(node) = open.pop() {
        let firsts = plan.graph.before(node).into_iter().map(|(first, _)| first);
        open.extend(firsts.filter(|&first| !std::mem::replace(&mut reached[first], true)));
    }
    reached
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
        let ordered = reach(&plan, |_| true);
        let blocked = reach(&plan, |reason| reason.blocks());
        let units = &plan.units;
        let overlap = |a: &[crate::plan::Pattern], b: &[crate::plan::Pattern]| a.iter().any(|a| b.iter().any(|b| a.overlaps(b)));
        let wished = |a: usize, b: usize| a != b && (stated(b) == Some(a) || overlap(&units[a].outputs, &units[b].inputs));
        let pairs = || (0..units.len()).flat_map(|a| (0..units.len()).map(move |b| (a, b)));
        let has_stated = (0..units.len()).any(|at| stated(at).is_some());
        for (a, b) in pairs() {
            prop_assert!(!ordered[a][a], "a cycle through {a}");
            prop_assert!(a == b || !overlap(&units[a].outputs, &units[b].outputs) || ordered[a][b] || ordered[b][a], "{a} and {b} may clash");
            prop_assert!(stated(b) != Some(a) || blocked[a][b], "{b} does not wait for {a}");
            let is_reported = plan.graph.omitted.iter().any(|(edge, _)| edge.then == b);
            prop_assert!(!wished(a, b) || ordered[a][b] || is_reported, "{a} > {b} is left out in silence");
            let is_due = a < b && (wished(a, b) || overlap(&units[a].outputs, &units[b].outputs));
            prop_assert!(has_stated || !is_due || ordered[a][b], "{a} and {b} are not in plan order");
            let waits = plan.graph.before(b).iter().any(|(first, reason)| *first == a && reason.blocks());
            prop_assert!(!waits || wished(a, b), "{b} waits for {a} without cause");
        }
    }
}
