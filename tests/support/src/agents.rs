//! The real agent CLIs, set up to talk to the scripted model and to nothing else.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::scratch::target;
use crate::{Model, Scratch};

const CLAUDE_STATE: &str = "home/.claude.json";
const CODEX_CONFIG: &str = "home/.codex/config.toml";

/// The agent CLIs that `cargo xtask test` installs. Run them only inside
/// [`isolated`](crate::isolated): whatever their settings, they contact their vendors.
#[derive(Debug)]
pub struct Agents;

impl Agents {
    /// The CLIs' names.
    pub const ALL: [&str; 4] = ["claude", "codex", "opencode", "pi"];

    /// The folder that holds the executables. Panics if one is missing.
    pub fn bin() -> PathBuf {
        let bin = target().join("test-tools/node_modules/.bin");
        for name in Self::ALL {
            assert!(
                bin.join(name).exists(),
                "{name} is not installed; run cargo xtask test"
            );
        }
        bin
    }

    /// Puts the CLIs on the scratch `PATH`, with dummy keys and `model` as their default.
    pub fn install(scratch: &mut Scratch, model: &Model) {
        scratch.prepend_path(Self::bin());
        for configure in [claude, codex, opencode, pi] {
            configure(scratch, model.url());
        }
    }

    /// Puts the pi of today before the earlier one on the scratch `PATH`, with the Node.js that it needs.
    pub fn use_current_pi(scratch: &mut Scratch) {
        for folder in ["pi/node_modules/.bin", "nodejs/env/bin"] {
            let bin = target().join("test-tools").join(folder);
            assert!(
                bin.exists(),
                "{folder} is not installed; run cargo xtask test"
            );
            scratch.prepend_path(bin);
        }
    }

    /// Answers the trust dialog that Claude Code and Codex show in a window, for `folder` and, if
    /// it is a repository, all its worktrees. Call it after [`install`](Self::install).
    pub fn trust(scratch: &Scratch, folder: &Path) {
        let folder = folder.to_str().expect("a scratch path is UTF-8");
        let read = |file| fs::read_to_string(scratch.path().join(file)).expect("read the settings");

        let mut state: Value = serde_json::from_str(&read(CLAUDE_STATE)).expect("parse the state");
        state["projects"][folder]["hasTrustDialogAccepted"] = true.into();
        scratch.write(CLAUDE_STATE, state.to_string());

        let trust = format!(
            "\n[projects.{}]\ntrust_level = \"trusted\"\n",
            json!(folder)
        );
        scratch.write(CODEX_CONFIG, read(CODEX_CONFIG) + &trust);
    }
}

fn claude(scratch: &mut Scratch, url: &str) {
    scratch.set_env("ANTHROPIC_BASE_URL", url);
    scratch.set_env("ANTHROPIC_API_KEY", "dummy");
    scratch.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    scratch.write(
        "home/.claude/settings.json",
        json!({"model": "sonnet"}).to_string(),
    );
    // Its first-run setup needs the network.
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
    });
    scratch.write(CLAUDE_STATE, state.to_string());
}

fn codex(scratch: &mut Scratch, url: &str) {
    scratch.set_env("SCRIPTED_API_KEY", "dummy");
    let config = format!(
        r#"model = "scripted"
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"#
    );
    scratch.write(CODEX_CONFIG, config);
}

fn opencode(scratch: &mut Scratch, url: &str) {
    scratch.set_env("OPENCODE_DISABLE_MODELS_FETCH", "1");
    scratch.set_env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let config = json!({
        "model": "scripted/scripted",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            "models": {"scripted": {}},
        }},
    });
    scratch.write("home/.config/opencode/opencode.json", config.to_string());
}

fn pi(scratch: &mut Scratch, url: &str) {
    scratch.set_env("PI_OFFLINE", "1");
    let models = json!({"providers": {"scripted": {
        "baseUrl": format!("{url}/v1"),
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{"id": "scripted"}],
    }}});
    let settings = json!({"defaultProvider": "scripted", "defaultModel": "scripted"});
    scratch.write("home/.pi/agent/models.json", models.to_string());
    scratch.write("home/.pi/agent/settings.json", settings.to_string());
}
