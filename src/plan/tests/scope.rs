use super::*;

fn verdicts(plan: &Plan, cases: &[(&str, &str)]) {
    assert_cases(cases, |path| {
        let strays = plan.strays(&plan.units[0], &[RepoPath::new(path)]);
        assert_eq!(
            plan.allows(&plan.units[0], &RepoPath::new(path)),
            strays.is_empty()
        );
        Ok(strays
            .first()
            .map_or("allowed".to_owned(), |stray| format!("{:?}", stray.fault)))
    });
}

#[test]
fn outputs_allow_and_zones_cut_holes() {
    let keys = "outputs = ['src', 'api/*.ts', 'tests/a.test.js', 'tests/unit/*.js', 'app/[id]/page.tsx']\n\
        forbidden = ['src/gen', '*.snap', 'tests/**', '!tests/unit/', 'node_modules/', 'src/*/private', 'yarn.lock']";
    let plan = Fixture::new().plan(&format!(
        "shared = ['*.lock', 'package.json']\n{}",
        contract("c", keys)
    ));
    verdicts(
        &plan,
        &[
            ("src/new/deep.js", "allowed"),
            ("src2/a.js", "DriveBy"),
            ("api/x.ts", "allowed"),
            ("api/v2/x.ts", "DriveBy"),
            ("src/gen/out.js", "Forbidden"),
            ("src/deep/a.snap", "Forbidden"),
            ("src/node_modules/a/b.js", "Forbidden"),
            ("src/a/private/key", "Forbidden"),
            ("tests/a.test.js", "allowed"),
            ("tests/b.test.js", "Forbidden"),
            ("tests/unit/c.js", "allowed"),
            ("tests/unit/c.py", "DriveBy"),
            ("app/[id]/page.tsx", "allowed"),
            ("app/i/page.tsx", "DriveBy"),
            ("package.json", "allowed"),
            ("Cargo.lock", "allowed"),
            ("yarn.lock", "Forbidden"),
        ],
    );
    assert_eq!(
        joined(plan.units[0].named_outputs()),
        "tests/a.test.js, app/[id]/page.tsx"
    );
}

#[test]
fn the_plan_and_its_contracts_are_always_forbidden() {
    let fixture = Fixture::new();
    fixture.write("contracts/README.md", "# About");
    let plan = fixture
        .markdown(super::markdown::PLAIN.replace("api/upload.ts", "`**`"))
        .unwrap();
    verdicts(
        &plan,
        &[
            ("plan.toml", "Forbidden"),
            ("plan.toml.lock", "Forbidden"),
            ("contracts/c.md", "Forbidden"),
            ("contracts/new.md", "Forbidden"),
            ("contracts/README.md", "allowed"),
            ("contracts/Token.sol", "allowed"),
            ("src/plan.toml", "allowed"),
        ],
    );
}

#[test]
fn a_linked_contract_is_forbidden_at_both_ends_and_read_once() {
    let fixture = Fixture::new();
    fixture.write(
        "drafts/c.md",
        super::markdown::PLAIN.replace("api/upload.ts", "`**`"),
    );
    std::os::unix::fs::symlink("drafts/c.md", fixture.root.join("link.md")).unwrap();
    assert_eq!(
        fixture
            .plan("contracts = ['link.md', 'drafts/../drafts']")
            .units
            .len(),
        1
    );
    verdicts(
        &fixture.plan("contracts = 'link.md'"),
        &[("link.md", "Forbidden"), ("drafts/c.md", "Forbidden")],
    );
}

#[test]
fn a_plan_outside_the_repository_forbids_nothing_in_it() {
    let outside = Fixture::new();
    let fixture = Fixture::new();
    let plan = fixture
        .expand(
            outside
                .draft(&contract("c", "outputs = 'plan.toml'"))
                .unwrap(),
        )
        .unwrap();
    verdicts(&plan, &[("plan.toml", "allowed")]);
}

#[test]
fn named_outputs_must_change_unless_called_optional() {
    let plan = Fixture::new().plan(&contract(
        "c",
        "outputs = ['src/a.js', 'src/newdir', 'README.md (if needed)', 'a.js, a.ts (optional)']\nforbidden = '*.md'",
    ));
    assert_eq!(
        joined(
            plan.scope_rules(&plan.units[0])
                .unproduced(&[RepoPath::new("src/newdir/x.js")])
        ),
        "src/a.js"
    );
    verdicts(
        &plan,
        &[("src/newdir/x.js", "allowed"), ("README.md", "allowed")],
    );
}

#[test]
fn a_zone_whose_accents_are_encoded_otherwise_is_not_dropped() {
    for (stored, written) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}")] {
        let plan = contract("c", &format!("outputs = '**'\nforbidden = '{written}/**'"));
        assert_refused(
            Fixture::with_files([format!("{stored}/a")]).load(&plan),
            "accents are encoded",
        );
    }
}

#[test]
fn an_output_that_is_wholly_forbidden_is_an_error() {
    assert_refused(
        Fixture::new().load(&contract(
            "c",
            "outputs = 'src/gen/*.js'\nforbidden = 'src/**'",
        )),
        "forbids all of",
    );
    assert_refused(
        Fixture::new().load(&contract("c", "outputs = 'new/*.js'\nforbidden = 'new/'")),
        "forbids all of",
    );
    assert_refused(
        Fixture::new().load(&contract("c", "outputs = 'new.js'\nforbidden = './new.js'")),
        "in both",
    );
    assert_refused(
        Fixture::new().load(&contract("c", "outputs = './new.js'\nforbidden = 'new.js'")),
        "in both",
    );
}
