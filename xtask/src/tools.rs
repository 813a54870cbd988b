//! Installs what the tests and lints need under `target/test-tools`, and nowhere else.

mod gguf;

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::shell::Shell;

/// Each agent's executable, npm package and version.
const AGENTS: [(&str, &str, &str); 4] = [
    ("claude", "@anthropic-ai/claude-code", "2.1.358"),
    ("codex", "@openai/codex", "0.177.3"),
    ("opencode", "opencode-ai", "1.19.5"),
    ("pi", "@mariozechner/pi-coding-agent", "0.73.1"),
];

/// The build of llama.cpp from conda-forge, and the model that it serves.
const LLAMA: &str = "llama.cpp=9222=cpu*";
const MODEL: &str = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main";

/// The tools folder, locked against another installation at the same time.
pub(crate) struct Tools {
    dir: PathBuf,
    _lock: File,
}

impl Tools {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let dir = root.join("target/test-tools");
        fs::create_dir_all(dir.join("bin"))
            .with_context(|| format!("cannot create {}", dir.display()))?;
        let lock = File::create(dir.join("lock"))?;
        lock.lock()?;
        Ok(Self { dir, _lock: lock })
    }

    /// Unlocks the folder, and returns the one to put on `PATH`.
    pub(crate) fn finish(self) -> PathBuf {
        self.dir.join("bin")
    }

    /// Installs the agent CLIs, unless exactly these versions are there.
    pub(crate) fn need_agents(&self) -> Result<()> {
        let versions = AGENTS
            .iter()
            .map(|(_, package, version)| (*package, *version));
        let manifest = json!({
            "private": true,
            "dependencies": versions.collect::<serde_json::Value>(),
            // Their install scripts put the native executable in place, and npm 11 runs only
            // the scripts that are allowed here.
            "allowScripts": {"@anthropic-ai/claude-code": true, "opencode-ai": true},
        })
        .to_string();
        let modules = self.dir.join("node_modules");
        let receipt = modules.join(".installed-from");
        let is_complete = |modules: &Path| {
            AGENTS
                .iter()
                .all(|(name, ..)| modules.join(".bin").join(name).exists())
        };
        if is_complete(&modules) && fs::read_to_string(&receipt).is_ok_and(|old| old == manifest) {
            return Ok(());
        }

        which::which("npm").context("the tests need Node.js 20.6 or later, with npm")?;
        // Installed aside, so that an interrupted download is never taken for a whole one.
        let staging = self.empty_folder("staging")?;
        fs::write(staging.join("package.json"), &manifest)?;
        let args = "install --no-audit --no-fund --no-package-lock --ignore-scripts=false --include=optional";
        Shell::new(&staging).run("npm", args.split(' '))?;
        let installed = staging.join("node_modules");
        ensure!(
            is_complete(&installed),
            "npm did not install every agent in {}",
            staging.display()
        );
        remove(&modules)?;
        fs::rename(installed, &modules)?;
        fs::write(receipt, manifest)?;
        remove(&staging)
    }

    /// Unpacks the package `name` unless its program already answers to `probe`.
    pub(crate) fn need_program(&self, name: &str, probe: &str) -> Result<()> {
        let link = self.dir.join("bin").join(name);
        let works = |program: &Path| {
            duct::cmd!(program, probe)
                .stdout_null()
                .stderr_null()
                .run()
                .is_ok()
        };
        if works(&link) {
            return Ok(());
        }
        // A broken one would hide the system's.
        remove(&link)?;
        if which::which(name).is_ok_and(|program| works(&program)) {
            return Ok(());
        }

        let sources = [
            ("micromamba", unpack_conda as fn(&str, &Path) -> _),
            ("apt-get", unpack_debian),
        ];
        for (client, unpack) in sources
            .into_iter()
            .filter(|(client, _)| which::which(client).is_ok())
        {
            match unpack(name, &self.empty_folder(name)?) {
                Ok(program) if works(&program) => return Ok(symlink(program, link)?),
                Ok(_) => eprintln!("the {name} from {client} does not run here"),
                Err(error) => eprintln!("{client} could not fetch {name}: {error:#}"),
            }
        }
        bail!(
            "{name} is needed and could not be fetched; install it with `sudo apt-get install {name}`, \
             `brew install {name}` or your system's package manager"
        )
    }

    /// Installs `llama-server` and `model.gguf` in `llama`, unless they are there.
    pub(crate) fn need_llama(&self) -> Result<()> {
        // Written last, so it is there only if all went well.
        let model = self.dir.join("llama/model.gguf");
        if model.exists() {
            return Ok(());
        }
        for client in ["micromamba", "curl"] {
            which::which(client).with_context(|| format!("this test needs {client}"))?;
        }
        let dir = self.empty_folder("llama")?;
        unpack_conda(LLAMA, &dir)?;
        let release = self.empty_folder("llama/release")?;
        for file in gguf::FILES {
            let url = format!("{MODEL}/{file}");
            let args = "--fail --silent --show-error --location --retry 3 --remote-name";
            Shell::new(&release).run("curl", args.split(' ').chain([url.as_str()]))?;
        }
        gguf::convert(&release, &release.join("model.gguf"))?;
        fs::rename(release.join("model.gguf"), model)?;
        remove(&release)?;
        remove(&dir.join("mamba"))
    }

    fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        remove(&dir)?;
        fs::create_dir(&dir)?;
        Ok(dir)
    }
}

fn unpack_conda(name: &str, dir: &Path) -> Result<PathBuf> {
    let args = "create --yes --quiet --override-channels --channel conda-forge --prefix ./env";
    let shell = Shell::new(dir).env("MAMBA_ROOT_PREFIX", dir.join("mamba"));
    shell.run("micromamba", args.split(' ').chain([name]))?;
    Ok(dir.join("env/bin").join(name))
}

/// Downloads a package and the libraries that the system lacks for it. Apt gets package
/// lists and a cache of its own, so this needs no root and changes nothing outside `dir`.
fn unpack_debian(name: &str, dir: &Path) -> Result<PathBuf> {
    fs::create_dir_all(dir.join("lists/partial"))?;
    fs::create_dir_all(dir.join("cache/archives/partial"))?;
    let options = [
        format!("-oDir::State::Lists={}/lists", dir.display()),
        format!("-oDir::Cache={}/cache", dir.display()),
        "-oDebug::NoLocking=true".to_owned(),
        "-qq".to_owned(),
    ];
    let shell = Shell::new(dir);
    let apt = |args: &[&str]| {
        shell.run(
            "apt-get",
            options
                .iter()
                .map(String::as_str)
                .chain(args.iter().copied()),
        )
    };
    apt(&["update"])?;
    apt(&[
        "install",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
        name,
    ])?;
    for entry in fs::read_dir(dir.join("cache/archives"))? {
        let package = entry?.path();
        if package.extension() == Some("deb".as_ref()) {
            shell.run(
                "dpkg-deb",
                [Path::new("--extract"), &package, Path::new("root")],
            )?;
        }
    }

    let root = dir.join("root");
    let libraries = ["lib", "usr/lib"]
        .iter()
        .flat_map(|lib| fs::read_dir(root.join(lib)));
    let libraries = env::join_paths(libraries.flatten().flatten().map(|entry| entry.path()))?;
    let script = format!(
        "#!/bin/sh\nLD_LIBRARY_PATH={} exec {} \"$@\"\n",
        shlex::try_quote(&libraries.to_string_lossy())?,
        shlex::try_quote(&root.join("usr/bin").join(name).to_string_lossy())?,
    );
    let launcher = dir.join(name);
    fs::write(&launcher, script)?;
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755))?;
    Ok(launcher)
}

/// Removes a folder, or a symbolic link without following it, if it is there.
fn remove(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}
