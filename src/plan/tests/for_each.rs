use super::*;

fn each(keys: &str) -> String {
    contract("c", &format!("{keys}\noutputs = '{{{{item}}}}'"))
}

fn items(plan: Result<Plan, String>) -> Result<String, String> {
    Ok(joined(plan?.units.iter().flat_map(|unit| &unit.items)))
}

#[test]
fn items_are_the_sorted_matches() {
    let mut fixture = Fixture::new();
    fixture.bases[0].texts.insert(
        RepoPath::new("src/gen/out.js"),
        "x\r\nrequire('a')\r\n".into(),
    );
    let cases = [
        ("for_each = 'src/*.js'", "src/a.js, src/b.js"),
        (
            "for_each = ['./src/**/*.js', 'src/a.js', '!src/gen/**']",
            "src/a.js, src/b.js",
        ),
        (
            "for_each = ['**.js', '!*.test.js', '!src/gen']",
            "src/a.js, src/b.js",
        ),
        ("for_each = 'api'", "api/retry.ts, api/upload.ts"),
        ("for_each = 'app/*/'", "app/(auth), app/[id]"),
        (
            "for_each = ['api/', '{src,tests}/*/', '!**/unit/**']",
            "api, src/gen",
        ),
        (
            "for_each = '**/*.js'\ncontaining = '^require\\(.*\\)$'",
            "src/gen/out.js",
        ),
        ("for_each = '*/'\ncontaining = 'require'", "src"),
        (
            "for_each = 'src/*.js'\ncontaining = 'require'",
            "error: matches 2 paths, and none",
        ),
        (
            "for_each = 'src/*.js'\ncontaining = 'require('",
            "error: require\\(",
        ),
        ("for_each = '*.js'", "error: matches nothing"),
        ("for_each = 'Src/*.js'", "error: spells it `src`"),
        ("for_each = []", "error: matches nothing"),
        ("containing = 'x'", "error: without `for_each`"),
    ];
    assert_cases(&cases, |keys| items(fixture.load(&each(keys))));
}

#[test]
fn names_stay_text() {
    let names: [&[u8]; 6] = [
        b"*.js",
        b"[a-z].js",
        b"a.js",
        b"a\nb.js",
        b"{a,b}.js",
        b"\xff.js",
    ];
    let keys =
        "for_each = '*.js'\ngoal = '{{name}}'\noutputs = ['{{dir}}/{{stem}}.ts', 'out/{{stem}}.*']";
    let plan = Fixture::with_files(names).plan(&contract("c", keys));
    assert_eq!(plan.units.len(), names.len());
    assert_eq!(plan.graph.edges().count(), 0);
    for unit in &plan.units {
        assert!(!unit.id.as_str().contains(char::is_control));
        for name in names {
            let stem = &name[..name.len() - 3];
            let is_own = unit.items == [RepoPath::new(name)];
            assert_eq!(
                plan.allows(unit, &RepoPath::new([stem, b".ts"].concat())),
                is_own
            );
            assert_eq!(
                plan.allows(unit, &RepoPath::new([b"out/", stem, b".map"].concat())),
                is_own
            );
        }
    }
    assert!(plan.find("c:[a-z].js").is_some());
}

#[test]
fn a_fault_in_every_unit_is_told_once() {
    let error = Fixture::new()
        .load(&each(
            "for_each = 'src/*.js'\ninputs = '{{dir}}/{{stem}}.spec.js'",
        ))
        .unwrap_err();
    assert!(
        error.contains(
            "`src/a.spec.js` does not exist, and is no unit's Output (and 1 more like it)"
        ),
        "{error}"
    );
    assert_eq!(error.matches("error:").count(), 1);
}

#[test]
fn later_bases_add_items_and_take_none_away() {
    let mut fixture = Fixture::with_files(["a.js", "b.js"]);
    fixture.bases.push(Memory::new(["a.ts", "b.js", "c.js"]));
    assert_eq!(
        items(fixture.load(&each("for_each = '*.js'\ninputs = '{{item}}'"))).unwrap(),
        "a.js, b.js, c.js"
    );
}

#[test]
fn the_lock_adds_to_the_bases_and_stands_in_for_lost_ones() {
    let plan = each("for_each = '*.js'\ninputs = '{{item}}'");
    let mut fixture = Fixture::with_files([&b"a.js"[..], b"\xff.js"]);
    let lock = fixture.plan(&plan).write_lock().unwrap();

    fixture.bases = vec![Memory::new(["a.ts", "late.js"])];
    fixture.bases_lost = true;
    assert_eq!(items(fixture.load(&plan)).unwrap(), r#"a.js, "\xff.js""#);
    fixture.bases_lost = false;
    fixture.bases.push(Memory::new(["synced.js"]));
    assert_eq!(
        items(fixture.load(&plan)).unwrap(),
        r#"a.js, late.js, synced.js, "\xff.js""#
    );

    let changed = plan.replace("*.js", "*.ts");
    assert_refused(fixture.load(&changed), "has changed since the lock");
    fixture
        .expand(fixture.draft(&changed).unwrap().renewing_lock())
        .unwrap()
        .write_lock()
        .unwrap();
    assert_eq!(items(fixture.load(&changed)).unwrap(), "a.ts");

    fs::write(&lock, "<<<<<<< HEAD").unwrap();
    assert_refused(fixture.load(&plan), "cannot read plan.toml.lock");
    fs::remove_file(lock).unwrap();
    fixture.bases_lost = true;
    assert_refused(fixture.load(&plan), "check --lock");
}

#[test]
fn too_many_units_are_refused() {
    let fixture = Fixture::with_files((0..100_001).map(|number| format!("{number}.js")));
    assert_refused(
        fixture.load(&each("for_each = '*.js'")),
        "the ceiling is 100000",
    );
}
