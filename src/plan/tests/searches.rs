//! Searches that would match the contract that holds them.

use super::markdown::PLAIN;
use super::*;

#[test]
fn a_search_must_not_reach_the_committed_plan() {
    let cases = [
        (
            "`! grep -rq old .`",
            "error: `! grep -rq old . --exclude-dir=contracts`",
        ),
        ("`grep -r 'new\\|old'`", "error: would match contracts/c.md"),
        (
            "`! git grep -q old`",
            "error: `! git grep -q old ':!contracts'`",
        ),
        ("`test -z \"$(rg old)\"`", "error: rg old -g '!contracts')"),
        ("`! grep -r --include='*.md' old .`", "error: would match"),
        (
            "`grep -r old .` finds nothing",
            "error: `! grep -r old . --exclude-dir=contracts`",
        ),
        ("`! grep -rq old . --exclude-dir=contracts`", "ok"),
        ("`! git grep -q old ':!contracts'`", "ok"),
        ("`! rg old -g '!contracts'`", "ok"),
        ("`! grep -rq old src api`", "ok"),
        ("`! grep -r --include='*.js' old .`", "ok"),
        ("`! grep -rq '^old' .`", "ok"),
        ("`cd src && ! grep -rq old .`", "ok"),
    ];
    let fixture = Fixture::with_files(FILES.into_iter().chain(["contracts/c.md"]));
    assert_cases(&cases, |criterion| {
        let plan = fixture.markdown(format!("{PLAIN}- {criterion}"))?;
        Ok(format!("ok{}", plan.warnings.concat()))
    });
}

#[test]
fn a_plan_that_is_not_committed_yet_gets_a_warning() {
    let plan = Fixture::new().plan(&contract("c", "acceptance = '! grep -rq old .'"));
    assert!(
        plan.warnings[0].contains("--exclude=plan.toml"),
        "{:?}",
        plan.warnings
    );
}
