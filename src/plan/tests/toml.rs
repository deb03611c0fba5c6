//! The strings of a `[[contract]]` table.

use super::*;

#[test]
fn toml_strings_are_read_alike() {
    let cases = [
        (
            "outputs = ['Newfile', 'a,b.txt', 'docs/user guide.md', '`my dir/x y.md`', '`My Notes.md`']",
            "in: ; out: Newfile, a,b.txt, docs/user guide.md, my dir/x y.md, My Notes.md; not: ; run: true",
        ),
        (
            "outputs = 'src/a.js (rewritten)'\nforbidden = ['no new dependencies', 'vendor', 'None']",
            "in: ; out: src/a.js; not: vendor; run: true",
        ),
        (
            "forbidden = '不得改动package.json'",
            "in: ; out: out/c.txt; not: package.json; run: true",
        ),
        (
            "outputs = ['src/', '!src/gen/']",
            "in: ; out: src/; not: src/gen/; run: true",
        ),
        (
            "outputs = '.'\nforbidden = ['tests/', '!tests/unit/']",
            "in: ; out: ./; not: tests/ !tests/unit/; run: true",
        ),
        (
            "inputs = ['the design notes', 'src/']\nacceptance = '`make` passes'",
            "in: src/; out: out/c.txt; not: ; run: make",
        ),
        (
            "acceptance = 'grep -c x f returns 0'",
            "error: `! grep -c x f",
        ),
        (
            "acceptance = 'test $(grep -c x f) = 0'",
            "in: ; out: out/c.txt; not: ; run: test $(grep -c x f) = 0",
        ),
        (
            "acceptance = 'make && [ \"$(grep -c x f)\" = 0 ] || grep -q x f && test $n = 0'",
            "in: ; out: out/c.txt; not: ; run: make && [ \"$(grep -c x f)\" = 0 ] || grep -q x f && test $n = 0",
        ),
        (
            "acceptance = 'Log messages keep their wording'",
            "error: notes",
        ),
        ("acceptance = ['# later']", "error: empty"),
        (
            "acceptance = ['make', '']",
            "in: ; out: out/c.txt; not: ; run: make",
        ),
        ("inputs = 'Makefle'", "error: did you mean `Makefile`"),
        ("inputs = []", "error: is empty"),
        ("goal = ' TBD '", "error: is empty"),
        ("outputs = 'C:\\x\\a.js'", "error: absolute"),
        ("outputs = '.git/config'", "error: .git"),
    ];
    assert_cases(&cases, |keys| {
        Ok(summary(
            &Fixture::new().load(&contract("c", keys))?.units[0],
        ))
    });
}

#[test]
fn a_command_is_taken_as_it_stands() {
    let lines = [
        "grep -q logging a.py # no print any more",
        "grep -n new a.py # not the old one",
        "grep -q x f && [ $(wc -l < f) = 0 ]",
        "grep -q x f && test $n = 0",
        "grep returns src/empty.py",
    ];
    let mut cases = lines.map(|line| (line, line)).to_vec();
    cases.push(("grep -c x f # returns 0", "error: `! grep -c x f"));
    assert_cases(&cases, |line| {
        let keys =
            format!("acceptance = ['! grep old f # finds nothing', '{line}', 'make # no output']");
        Ok(Fixture::new().load(&contract("c", &keys))?.units[0].acceptance[1].to_string())
    });
}
