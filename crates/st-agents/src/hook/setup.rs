//! Putting the edit hook and skills into an agent's own settings, and taking it out. Everything else in those
//! files stays as it is, comments and layout too.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use jsonc_parser::cst::{CstArray, CstNode, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{TOOLS, line, opencode_plugin, pi_extension};
use crate::adapter::{codex_trust, utf8};
use crate::agent::Kind;
use crate::error::Context;
use crate::settings_file::{read, write};
use crate::{Agent, Error, Result};

/// Text in our hook's command and in our files, by which we recognise them later.
const MARKER: &str = "added by st setup";
const TRUST_START: &str = "\n# From here to the next such line: added by st setup\n";
const TRUST_END: &str = "# Up to here: added by st setup\n";

/// One agent's settings for this user.
#[derive(Clone, Debug)]
pub struct Setup {
    agent: Agent,
    /// The file that holds the hook.
    file: PathBuf,
    /// The folder of its skills.
    skills_dir: PathBuf,
    /// The name and the text of each skill to install.
    skills: Vec<(String, String)>,
}

/// A file, and what it is to hold. `None` deletes it.
type Edit = (PathBuf, Option<String>);

impl Setup {
    /// The settings of one of [`Agent::CODING`], where the environment says they are.
    pub fn of(agent: &Agent) -> Result<Self> {
        let named = |name| {
            env::var_os(name)
                .filter(|it| !it.is_empty())
                .map(PathBuf::from)
        };
        let home = env::home_dir().ok_or_else(|| Error::Invalid("HOME is not set".into()))?;
        let (variable, usual, file) = match agent.0 {
            Kind::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Kind::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
            Kind::OpenCode => ("XDG_CONFIG_HOME", ".config", "opencode/plugins/st-edits.js"),
            Kind::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent", "extensions/st-edits.js"),
            _ => return Err(Error::Invalid(format!("{} has no hooks", agent.name()))),
        };
        let root = named(variable).unwrap_or_else(|| home.join(usual));
        let skills = if agent.0 == Kind::OpenCode {
            "opencode/skills"
        } else {
            "skills"
        };
        Ok(Self {
            agent: agent.clone(),
            file: root.join(file),
            skills_dir: root.join(skills),
            skills: Vec::new(),
        })
    }

    /// Adds a skill, which is installed and removed with the hook. `text` is its `SKILL.md`.
    #[must_use]
    pub fn with_skill(mut self, name: &str, text: &str) -> Self {
        let marked =
            format!("{text}\n<!-- {MARKER}; remove this line to keep your own edits -->\n");
        self.skills.push((name.to_owned(), marked));
        self
    }

    /// Whether the hook is there.
    pub fn is_installed(&self) -> bool {
        fs::read_to_string(&self.file).is_ok_and(|text| text.contains(MARKER))
    }

    /// Has every session ask `command` before an edit, in place of an earlier one. Gives the files
    /// that changed.
    pub fn install(&self, command: &[OsString]) -> Result<Vec<PathBuf>> {
        // If st is uninstalled, the agent must go on working.
        let program = line(command.get(..1).unwrap_or_default())?;
        self.apply(Some(&format!(
            "[ ! -x {program} ] || {} # {MARKER}",
            line(command)?
        )))
    }

    /// Undoes [`install`](Self::install). Gives the files that changed.
    pub fn remove(&self) -> Result<Vec<PathBuf>> {
        self.apply(None)
    }

    fn apply(&self, line: Option<&str>) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        // All are worked out first, so that a file that does not parse changes none.
        let mut edits = self.edits(line)?;
        for (name, text) in &self.skills {
            let path = self.skills_dir.join(name).join("SKILL.md");
            if read(&path)?.is_none_or(|old| old.contains(MARKER)) {
                edits.push((path, line.map(|_| text.clone())));
            }
        }
        for (path, text) in edits {
            if read(&path)? != text {
                write(&path, text.as_deref()).context("write", &path)?;
                changed.push(path);
            }
        }
        for (name, _) in self.skills.iter().filter(|_| line.is_none()) {
            // This fails, as it should, unless the folder is empty.
            let _ = fs::remove_dir(self.skills_dir.join(name));
        }
        Ok(changed)
    }

    fn edits(&self, line: Option<&str>) -> Result<Vec<Edit>> {
        let (file, old) = (self.file.clone(), read(&self.file)?);
        let invalid =
            |why: String| Error::Invalid(format!("cannot edit {}: {why}", file.display()));
        let script = match self.agent.0 {
            Kind::OpenCode => opencode_plugin,
            Kind::Pi => pi_extension,
            _ => {
                let (new, place) = edit_hooks(old, line).map_err(invalid)?;
                let trust = (self.agent.0 == Kind::Codex).then(|| self.trust(line, place));
                return [Ok((file, new))].into_iter().chain(trust).collect();
            }
        };
        if old.is_some_and(|old| !old.contains(MARKER)) {
            return Err(invalid("st did not write it".into()));
        }
        Ok(vec![(
            file,
            line.map(|line| format!("// {MARKER}\n{}", script(line))),
        )])
    }

    /// Codex runs a hook only if its `config.toml` has that hook's hash.
    fn trust(&self, line: Option<&str>, place: usize) -> Result<Edit> {
        let path = self.file.with_file_name("config.toml");
        let old = read(&path)?;
        let mut text = old.clone().unwrap_or_default();
        if let Some((before, rest)) = text.split_once(TRUST_START)
            && let Some((inside, after)) = rest.split_once(TRUST_END)
        {
            // Codex adds its own tables wherever it likes, also between our two lines.
            let theirs = inside.splitn(3, '\n').nth(2).unwrap_or_default();
            text = format!("{before}{theirs}{after}");
        }
        if let Some(line) = line {
            let folder = path.parent().and_then(|it| it.canonicalize().ok());
            let file = folder.map_or_else(|| self.file.clone(), |it| it.join("hooks.json"));
            let id = serde_json::json!(format!("{}:pre_tool_use:{place}:0", utf8(&file)?));
            let hash = codex_trust("pre_tool_use", Some(TOOLS), line);
            text +=
                &format!("{TRUST_START}[hooks.state.{id}]\ntrusted_hash = \"{hash}\"\n{TRUST_END}");
            let parsed = text.trim_start_matches('\u{feff}').parse::<toml::Table>();
            parsed.map_err(|why| {
                Error::Invalid(format!("cannot edit {}: {}", path.display(), why.message()))
            })?;
        }
        let emptied = text.is_empty() && old.is_none_or(|old| !old.is_empty());
        Ok((path, (!emptied).then_some(text)))
    }
}

/// The settings with our hook set to `line` or gone, and its place among the others.
fn edit_hooks(old: Option<String>, line: Option<&str>) -> Result<(Option<String>, usize), String> {
    let text = old.as_deref().unwrap_or_default();
    if line.is_none() && !text.contains(MARKER) {
        return Ok((old, 0));
    }
    let (bom, text) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|why| why.to_string())?;
    let top = root
        .object_value_or_create()
        .ok_or("it is not a JSON object")?;
    let hooks = top
        .object_value_or_create("hooks")
        .ok_or("`hooks` is not an object")?;
    let list: CstArray =
        (hooks.array_value_or_create("PreToolUse")).ok_or("`PreToolUse` is not a list")?;
    let is_ours = |entry: &CstNode| entry.to_string().contains(MARKER);
    let place = list.elements().iter().position(is_ours);
    let place = place.unwrap_or(list.elements().len());
    list.elements()
        .into_iter()
        .filter(is_ours)
        .for_each(CstNode::remove);
    if let Some(line) = line {
        let hook = json!({"type": "command", "command": line, "timeout": 30});
        list.insert(place, json!({"matcher": TOOLS, "hooks": [hook]}));
    }
    for (parent, name, empty) in [
        (&hooks, "PreToolUse", list.elements().is_empty()),
        (&top, "hooks", false),
    ] {
        if let Some(part) = parent
            .get(name)
            .filter(|_| empty || hooks.properties().is_empty())
        {
            part.remove();
        }
    }
    let new = root.to_string();
    let bare = String::from_iter(new.split_whitespace()) == "{}";
    Ok(((!bare).then(|| format!("{bom}{new}")), place))
}
