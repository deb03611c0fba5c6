//! What is generated from the command line's definition.

use std::fmt::Write;

use clap::CommandFactory;

use crate::world::World;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");

#[test]
fn the_reference_is_what_help_says() {
    let world = World::bare_ground();
    let help = |command: &str| {
        let text = world.fanout(&format!("{command} --help")).exits(0).stdout;
        text.lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let mut page = format!(
        "# Commands\n\nGenerated from `--help` by `make docs`.\n\n```text\n{}\n```\n",
        help("")
    );
    for command in fanout::cli::Cli::command()
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let _ = write!(
            page,
            "\n## fanout {0}\n\n```text\n{1}\n```\n",
            command.get_name(),
            help(command.get_name())
        );
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "docs/cli.md is out of date: run `make docs`"
    );
}

#[test]
fn completions_and_manual_pages_know_the_commands() {
    let world = World::bare_ground();
    let script = "$FANOUT completions bash > c.bash; . c.bash; COMP_WORDS=(fanout rer); COMP_CWORD=1; _fanout fanout rer fanout; echo $COMPREPLY";
    assert_eq!(world.sh(script), "rerun");
    world.fanout("man").exits(0).says(".TH fanout 1");
    world.fanout("man pages").exits(0);
    assert!(world.read("pages/fanout-run.1").contains("speculate"));
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["", "docs", "docs/guides", "examples", "contracts"]
        .map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let pages = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        for event in pulldown_cmark::Parser::new(&text) {
            use pulldown_cmark::{Event::Start, Tag};
            if let Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                let file = dest_url.split('#').next().unwrap();
                assert!(
                    file.contains("://") || page.with_file_name("").join(file).exists(),
                    "{page:?} links to {dest_url}"
                );
            }
        }
    }
}
