//! Reads an agent's `file`: a definition that was written for Claude Code, Codex, Gemini CLI or opencode.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use bytesize::ByteSize;
use serde_json::Value;

use crate::model::text::some_of;
use crate::model::{AgentKind, AgentSpec, CliName, Definition, RepoPath};
use crate::plan::problem::{Fault, Problems};
use crate::plan::project::{Project, Tree};
use crate::plan::source::{At, Source, read_text};

const LARGEST: ByteSize = ByteSize::kib(256);
/// These only describe an agent to people, or to the model that picks one.
const LABELS: [&str; 5] = ["name", "description", "color", "display_name", "mode"];
const MODEL: [&str; 1] = ["model"];
const INSTRUCTIONS: [&str; 1] = ["developer_instructions"];
const EFFORT: [&str; 4] = [
    "effort",
    "model_reasoning_effort",
    "reasoningEffort",
    "variant",
];
const TURNS: [&str; 4] = ["maxTurns", "max_turns", "steps", "maxSteps"];

/// A definition that the plan names.
#[derive(Debug)]
pub struct DefinitionFile {
    /// As the user wrote it.
    pub name: At<String>,
    /// From the plan's folder, or from the home folder if it starts with `~`.
    pub path: PathBuf,
    pub written_for: Option<CliName>,
}

/// The CLI whose folder holds `file`, as `.claude/agents/a.md` or `~/.config/opencode/agents/a.md`.
pub fn cli_of(file: &str, clis: &[CliName]) -> Option<CliName> {
    let folders = Path::new(file).parent()?.iter().rev();
    let mut names = folders.filter_map(|folder| folder.to_str());
    names.find_map(|name| {
        let name = name.trim_start_matches('.');
        clis.iter().find(|cli| cli.as_str() == name).cloned()
    })
}

impl DefinitionFile {
    pub fn load_into(&self, agent: &mut AgentSpec, project: &Project<'_>, problems: &mut Problems) {
        let At { value: name, place } = &self.name;
        let is_toml = self.path.extension().is_some_and(|it| it == "toml");
        let parsed = self.text(project, problems).and_then(|text| {
            parse(&text, is_toml).map_err(|why| {
                Fault::new(
                    format!("cannot read the agent definition `{name}`: {why}"),
                    "a definition is Markdown with YAML front matter, or a .toml file with `developer_instructions`",
                )
            })
        });
        let Some((mut definition, ignored)) = problems.take(place, parsed) else {
            return;
        };
        if !ignored.is_empty() {
            let keys = some_of(ignored.iter().map(|key| format!("`{key}`")), 20);
            problems.warn(
                place,
                format!("not loaded from `{name}`: {keys}"),
                "fanout takes only the instructions, model, effort, turn limit and tool list",
            );
        }
        if let (Some(written_for), AgentKind::Cli(cli)) = (&self.written_for, &agent.kind)
            && written_for != cli
            && let Some(model) = definition.model.take()
            && agent.model.is_none()
        {
            problems.warn(
                place,
                format!("`{model}` is a model of {written_for}, so {cli} uses its default"),
                "give the agent a `model` in the plan",
            );
        }
        agent.definition = definition;
    }

    /// As the base has it, since workers can change the target. A file that the base lacks is read from disk.
    fn text(&self, project: &Project<'_>, problems: &mut Problems) -> Result<String, Fault> {
        let At { value: name, place } = &self.name;
        let base = project.bases.last().copied().unwrap_or(project.tip);
        let from_root = project.root.join(name);
        for path in [&from_root, &self.path] {
            let on_disk = read_text(path, LARGEST);
            let in_repository = path.strip_prefix(project.root).ok();
            let Some(bytes) = in_repository.and_then(|path| read_following_link(base, path)) else {
                match on_disk {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                    read => return read.map_err(|error| unreadable(name, error)),
                }
            };
            if bytes.len() as u64 > LARGEST.as_u64() {
                let why = format!("it is larger than the ceiling of {LARGEST}");
                return Err(unreadable(name, why));
            }
            let text = String::from_utf8(bytes).map_err(|error| unreadable(name, error))?;
            let text = Source::normalize(&text);
            if on_disk.is_ok_and(|on_disk| on_disk != text) {
                problems.warn(
                    place,
                    format!("`{name}` is read as it is at the base, and your copy differs"),
                    "commit it; once a plan has begun, `fanout run --sync` takes it in",
                );
            }
            return Ok(text);
        }
        Err(Fault::new(
            format!("the agent definition `{name}` does not exist"),
            "it is looked for in the repository and beside the plan",
        ))
    }
}

fn unreadable(name: &str, why: impl std::fmt::Display) -> Fault {
    Fault::new(
        format!("cannot read the agent definition `{name}`: {why}"),
        "name a text file",
    )
}

/// git stores a symlink as a file that holds its destination.
fn read_following_link(tree: &dyn Tree, path: &Path) -> Option<Vec<u8>> {
    let read = |path: &Path| tree.read(&normalized(path)?);
    let bytes = read(path)?;
    let destination = str::from_utf8(&bytes).ok();
    let linked = destination.and_then(|destination| read(&path.with_file_name(destination)));
    Some(linked.unwrap_or(bytes))
}

/// None if `path` leaves the repository.
fn normalized(path: &Path) -> Option<RepoPath> {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.as_encoded_bytes()),
            Component::CurDir => {}
            Component::ParentDir => _ = parts.pop()?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(RepoPath::new(parts.join(&b'/')))
}

/// Also returns the keys that were not taken.
fn parse(text: &str, is_toml: bool) -> Result<(Definition, Vec<String>), String> {
    let (mut keys, body) = if is_toml {
        let keys = toml::from_str(text).map_err(|error| error.message().to_owned())?;
        (Keys(keys), "")
    } else {
        front_matter(text)?
    };
    let instructions = keys.text(&INSTRUCTIONS)?.unwrap_or(body.to_owned());
    let mut definition = Definition {
        instructions: instructions.trim().to_owned(),
        model: keys.text(&MODEL)?.filter(|model| model != "inherit"),
        effort: keys.text(&EFFORT)?,
        max_turns: keys.count(&TURNS)?,
        ..Definition::default()
    };
    match keys.take(&["tools"]) {
        Some((_, Value::Object(switches))) => {
            let off = switches.iter().filter(|(_, is_on)| **is_on == false);
            let (all, off): (Vec<_>, Vec<_>) = off.partition(|(name, _)| *name == "*");
            let on = switches.iter().filter(|(_, is_on)| **is_on == true);
            definition.tools =
                (!all.is_empty()).then(|| on.map(|(name, _)| name.clone()).collect());
            definition.denied_tools = off.into_iter().map(|(name, _)| name.clone()).collect();
        }
        Some((key, list)) => definition.tools = Some(names(key, &list)?),
        None => {}
    }
    if let Some((key, list)) = keys.take(&["disallowedTools"]) {
        definition.denied_tools.extend(names(key, &list)?);
    }
    // opencode denies a whole tool here. Its other rules are permissions, which are not loaded.
    if let Some(Value::Object(rules)) = keys.0.get_mut("permission") {
        rules.retain(|tool, rule| {
            let is_denial = *rule == "deny" && tool != "*";
            definition
                .denied_tools
                .extend(is_denial.then(|| tool.clone()));
            !is_denial
        });
        if rules.is_empty() {
            keys.0.remove("permission");
        }
    }
    if definition == Definition::default() {
        return Err("it has no instructions".to_owned());
    }
    let ignored = keys.0.into_keys();
    let ignored = ignored.filter(|key| !LABELS.contains(&key.as_str()));
    Ok((definition, ignored.collect()))
}

/// Each key is parsed by itself, because the CLIs accept a `description` that is not valid YAML, and many are not.
fn front_matter(text: &str) -> Result<(Keys, &str), String> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.trim_start().split_inclusive('\n');
    let mut keys = Keys(BTreeMap::new());
    if !lines.next().is_some_and(is_fence) {
        return Ok((keys, text));
    }
    let mut entries: Vec<(&str, String)> = Vec::new();
    loop {
        let line = lines.next().ok_or("its front matter never ends")?;
        let key = line.split_once(':').map(|(key, _)| key);
        let is_key = |key: &&str| {
            key.starts_with(char::is_alphabetic) && !key.trim_end().contains(char::is_whitespace)
        };
        match (key.filter(is_key), entries.last_mut()) {
            _ if is_fence(line) => break,
            (Some(key), _) => entries.push((key.trim_end(), line.to_owned())),
            (None, Some((_, entry))) => entry.push_str(line),
            (None, None) => {}
        }
    }
    for (key, entry) in entries.iter().filter(|(key, _)| !LABELS.contains(key)) {
        let parsed = serde_saphyr::from_str::<BTreeMap<String, Value>>(entry);
        keys.0
            .extend(parsed.map_err(|_| format!("`{key}` is not valid YAML"))?);
    }
    let body_length: usize = lines.map(str::len).sum();
    Ok((keys, &text[text.len() - body_length..]))
}

/// A list, or one string with commas. A comma in brackets, as in `Agent(a, b)`, divides nothing.
fn names(key: &str, list: &Value) -> Result<Vec<String>, String> {
    let not_a_list = || format!("`{key}` must be a list of tools");
    if let Some(list) = list.as_array() {
        let name = |item: &Value| item.as_str().map(str::to_owned).ok_or_else(not_a_list);
        return list.iter().map(name).collect();
    }
    let mut depth = 0;
    let parts = list.as_str().ok_or_else(not_a_list)?.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && (c == ',' || c == ' ')
    });
    let names = parts.filter(|name| !name.is_empty());
    Ok(names.map(str::to_owned).collect())
}

struct Keys(BTreeMap<String, Value>);

impl Keys {
    /// The first of `spellings` that has a value.
    fn take(&mut self, spellings: &[&'static str]) -> Option<(&'static str, Value)> {
        let given = |&key: &&'static str| Some((key, self.0.remove(key)?));
        let mut values = spellings.iter().filter_map(given);
        values.find(|(_, value)| !value.is_null())
    }

    fn text(&mut self, spellings: &[&'static str]) -> Result<Option<String>, String> {
        match self.take(spellings) {
            None => Ok(None),
            Some((_, Value::String(text))) => Ok(Some(text)),
            Some((key, _)) => Err(format!("`{key}` must be text")),
        }
    }

    fn count(&mut self, spellings: &[&'static str]) -> Result<Option<u64>, String> {
        let Some((key, value)) = self.take(spellings) else {
            return Ok(None);
        };
        let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        match number {
            Some(number @ 1..) => Ok(Some(number)),
            _ => Err(format!("`{key}` must be a whole number, 1 or more")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split(';').map(str::to_owned).collect()
    }

    #[test]
    fn claude_code() {
        let text = "---\nname: a\ndescription: Use it when: asked. Example: this\ntools: Read, Agent(a, b), Bash\n\
                    disallowedTools:\n- Write\nmodel: haiku\neffort: low\nmaxTurns: 7\npermissionMode: plan\n\
                    hooks:\n  Stop:\n    - command: x\n---\n\nBe brief.\n---\nAnd kind.\n";
        let expected = Definition {
            instructions: "Be brief.\n---\nAnd kind.".to_owned(),
            model: Some("haiku".to_owned()),
            effort: Some("low".to_owned()),
            max_turns: Some(7),
            tools: Some(words("Read;Agent(a, b);Bash")),
            denied_tools: words("Write"),
        };
        assert_eq!(
            parse(text, false),
            Ok((expected, words("hooks;permissionMode")))
        );
    }

    #[test]
    fn codex() {
        let text = "name = 'a'\nmodel_reasoning_effort = 'high'\nsandbox_mode = 'read-only'\n\
                    developer_instructions = '''\nBe brief.\n'''\n[mcp_servers.x]\ncommand = 'x'";
        let (definition, ignored) = parse(text, true).unwrap();
        assert_eq!(definition.instructions, "Be brief.");
        assert_eq!(definition.effort.as_deref(), Some("high"));
        assert_eq!(ignored, ["mcp_servers", "sandbox_mode"]);
    }

    #[test]
    fn gemini() {
        let text = "---\nmodel: inherit\ntools:\n  - read_file\nmax_turns: 3\n---\nBe brief.";
        let (definition, _) = parse(text, false).unwrap();
        assert_eq!((definition.model, definition.max_turns), (None, Some(3)));
        assert_eq!(definition.tools, Some(words("read_file")));
    }

    #[test]
    fn opencode() {
        let text = "---\nmode: subagent\nsteps: 4\ntools:\n  write: false\n  read: true\n\
                    permission:\n  bash: deny\n  edit: ask\n---\nBe brief.";
        let (definition, ignored) = parse(text, false).unwrap();
        assert_eq!(definition.tools, None);
        assert_eq!(definition.denied_tools, ["write", "bash"]);
        assert_eq!(ignored, ["permission"]);
    }

    #[test]
    fn faults_are_named() {
        for (text, fault) in [
            ("---\nmodel: a\n", "never ends"),
            ("---\ntools: [a\n---\nx", "`tools` is not valid YAML"),
            ("---\ntools: 3\n---\nx", "list of tools"),
            ("---\nmaxTurns: 0\n---\nx", "1 or more"),
            ("---\nname: a\n---\n", "no instructions"),
        ] {
            assert!(parse(text, false).unwrap_err().contains(fault), "{text}");
        }
    }
}
