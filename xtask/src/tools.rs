//! Installs what the tests and lints need under `target/test-tools`, and nowhere else.

mod gguf;
mod runners;
mod unpack;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use self::unpack::{extract, unpack_chromium, unpack_conda, unpack_debian, unpack_openssh};
use crate::shell::Shell;

/// Each agent's executable, npm package and version.
const AGENTS: [(&str, &str, &str); 4] = [
    ("claude", "@anthropic-ai/claude-code", "2.1.358"),
    ("codex", "@openai/codex", "0.177.3"),
    ("opencode", "opencode-ai", "1.19.5"),
    ("pi", "@mariozechner/pi-coding-agent", "0.73.1"),
];

/// pi under its present name, which needs a later Node.js than the others.
const CURRENT_PI: (&str, &str) = ("@earendil-works/pi-coding-agent", "1.10.0");
const NODE_FOR_PI: &str = "nodejs=22";

const PLAYWRIGHT: (&str, &str) = ("playwright-core", "1.64.1");
const AXE: (&str, &str) = ("axe-core", "4.14.1");
const LINTERS: [(&str, &str); 4] = [
    ("eslint", "10.17.0"),
    ("@eslint/js", "10.0.1"),
    ("globals", "17.15.1"),
    ("typescript", "5.9.3"),
];

/// The version of nextest that is installed, unless this or a later one is on the `PATH`.
const NEXTEST: &str = "0.9.132";

/// The version of Gitea that is installed, unless this or a later one is on the `PATH`.
const GITEA: &str = "1.25.5";

/// The packages from conda-forge that make a cluster.
const KUBERNETES: &str =
    "kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd";

/// The probe for a program that has no flag for its version. It prints its usage, and exits 1.
const USAGE: &str = "-?";

/// Unpacks the named package into a folder, and gives its program.
type Unpack = fn(&str, &Path) -> Result<PathBuf>;

/// The build of llama.cpp from conda-forge, and the model that it serves.
const LLAMA: &str = "llama.cpp=9222=cpu*";
const MODEL: &str = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main";

/// The tools folder, locked against another installation at the same time.
pub struct Tools {
    dir: PathBuf,
    _lock: File,
}

impl Tools {
    /// Waits for the lock.
    pub fn open(root: &Path) -> Result<Self> {
        let dir = root.join("target/test-tools");
        fs::create_dir_all(dir.join("bin"))
            .with_context(|| format!("cannot create {}", dir.display()))?;
        let lock = File::create(dir.join("lock"))?;
        lock.lock()?;
        Ok(Self { dir, _lock: lock })
    }

    /// Unlocks the folder, and returns the one to put on `PATH`.
    pub fn finish(self) -> PathBuf {
        self.dir.join("bin")
    }

    /// Installs the agent CLIs.
    pub fn need_agents(&self) -> Result<()> {
        let packages = AGENTS.map(|(_, package, version)| (package, version));
        self.need_npm(".", &packages, &AGENTS.map(|(name, ..)| name))?;
        self.need_npm("pi", &[CURRENT_PI], &["pi"])?;
        let node = self.dir.join("nodejs/env/bin/node");
        let is_recent = |program: &Path| {
            let said = duct::cmd!(program, "--version").stderr_null().read();
            said.is_ok_and(|it| version(it.trim_start_matches('v')) >= version("22.19"))
        };
        if is_recent(&node) {
            return Ok(());
        }
        let dir = self.empty_folder("nodejs")?;
        if let Some(own) = which::which("node").ok().filter(|it| is_recent(it)) {
            fs::create_dir_all(dir.join("env/bin"))?;
            return Ok(symlink(own, node)?);
        }
        which::which("micromamba")
            .context("pi needs Node.js 22.19 or later; install that, or micromamba")?;
        unpack_conda(NODE_FOR_PI, &dir)?;
        remove(&dir.join("mamba"))
    }

    /// Installs Playwright and axe-core, and Debian's Chromium unless one is on the `PATH`.
    pub fn need_browser(&self) -> Result<()> {
        self.need_npm("browser", &[PLAYWRIGHT, AXE], &["playwright-core"])?;
        let sources = [("apt-get", (|_, dir| unpack_chromium(dir)) as Unpack)];
        self.need("chromium", "--version", &sources)
    }

    /// Installs nextest from conda-forge. Without `micromamba` it is built, which takes some minutes.
    pub fn need_nextest(&self) -> Result<()> {
        let conda: Unpack =
            |name, dir| Ok(unpack_conda(&format!("{name}={NEXTEST}"), dir)?.with_file_name(name));
        let build: Unpack = |name, dir| {
            let args = [
                "install",
                "--locked",
                "--root",
                ".",
                "--version",
                NEXTEST,
                name,
            ];
            Shell::new(dir).run("cargo", args)?;
            Ok(dir.join("bin").join(name))
        };
        let is_recent = |program: &Path| {
            let said = duct::cmd!(program, "--version").stderr_null().read();
            said.is_ok_and(|it| it.split_whitespace().nth(1).and_then(version) >= version(NEXTEST))
        };
        let sources = [("micromamba", conda), ("cargo", build)];
        self.install_unless("cargo-nextest", is_recent, &sources)
    }

    /// Installs ESLint and TypeScript, and returns the folder that holds them.
    pub fn need_linters(&self) -> Result<PathBuf> {
        self.need_npm("linters", &LINTERS, &["eslint", "tsc"])?;
        Ok(self.dir.join("linters"))
    }

    /// Installs `packages` in `folder`, unless exactly these versions are there with their `programs`.
    fn need_npm(&self, folder: &str, packages: &[(&str, &str)], programs: &[&str]) -> Result<()> {
        let manifest = json!({
            "private": true,
            "dependencies": packages.iter().copied().collect::<serde_json::Value>(),
            // Their install scripts put the native executable in place, and npm 11 runs only
            // the scripts that are allowed here.
            "allowScripts": {"@anthropic-ai/claude-code": true, "opencode-ai": true},
        })
        .to_string();
        let modules = self.dir.join(folder).join("node_modules");
        let receipt = modules.join(".installed-from");
        let is_complete = |modules: &Path| {
            programs
                .iter()
                .all(|name| modules.join(".bin").join(name).exists())
        };
        if is_complete(&modules) && fs::read_to_string(&receipt).is_ok_and(|old| old == manifest) {
            return Ok(());
        }

        which::which("npm").context("this needs Node.js 20.19 or later, with npm")?;
        // Installed aside, so that an interrupted download is never taken for a whole one.
        let staging = self.empty_folder("staging")?;
        fs::write(staging.join("package.json"), &manifest)?;
        let args = "install --no-audit --no-fund --no-package-lock --ignore-scripts=false --include=optional";
        Shell::new(&staging).run("npm", args.split(' '))?;
        let installed = staging.join("node_modules");
        ensure!(
            is_complete(&installed),
            "npm did not install all of {programs:?} in {}",
            staging.display()
        );
        remove(&modules)?;
        fs::create_dir_all(self.dir.join(folder))?;
        fs::rename(installed, &modules)?;
        fs::write(receipt, manifest)?;
        remove(&staging)
    }

    /// Unpacks the package `name` unless its program already answers to `probe`.
    pub fn need_program(&self, name: &str, probe: &str) -> Result<()> {
        self.need(
            name,
            probe,
            &[("micromamba", unpack_conda), ("apt-get", unpack_debian)],
        )
    }

    /// Installs OpenSSH's server and client, unless they are on the `PATH`.
    pub fn need_ssh(&self) -> Result<()> {
        let conda: Unpack = |name, dir| Ok(unpack_conda("openssh", dir)?.with_file_name(name));
        for (name, probe) in [("sshd", "-V"), ("ssh", "-V"), ("ssh-keygen", USAGE)] {
            self.need(
                name,
                probe,
                &[("apt-get", unpack_openssh), ("micromamba", conda)],
            )?;
        }
        Ok(())
    }

    /// Installs Gitea from conda-forge. Debian does not have it.
    pub fn need_gitea(&self) -> Result<()> {
        let conda: Unpack = |name, dir| {
            let program = unpack_conda(&format!("{name}={GITEA}"), dir)?.with_file_name(name);
            remove(&dir.join("mamba")).map(|()| program)
        };
        let is_recent = |program: &Path| {
            let said = duct::cmd!(program, "--version").stderr_null().read();
            said.is_ok_and(|it| it.split_whitespace().nth(2).and_then(version) >= version(GITEA))
        };
        let found = self.install_unless("gitea", is_recent, &[("micromamba", conda)]);
        found.with_context(|| {
            format!("the tests need Gitea {GITEA} or later, or micromamba to fetch it")
        })
    }

    /// Installs Kubernetes from conda-forge, and what runs its containers from Debian.
    pub fn need_cluster(&self) -> Result<()> {
        let receipt = self.dir.join("kubernetes/installed-from");
        if fs::read_to_string(&receipt).is_ok_and(|it| it == KUBERNETES) {
            return Ok(());
        }
        for client in ["micromamba", "apt-get"] {
            which::which(client)
                .with_context(|| format!("the tests on a cluster need {client}"))?;
        }
        let dir = self.empty_folder("kubernetes")?;
        unpack_conda(KUBERNETES, &dir)?;
        extract(&["containerd", "runc", "busybox-static"], &dir)?;
        for download in ["mamba", "cache", "lists"] {
            remove(&dir.join(download))?;
        }
        Ok(fs::write(receipt, KUBERNETES)?)
    }

    fn need(&self, name: &str, probe: &str, sources: &[(&str, Unpack)]) -> Result<()> {
        let works = |program: &Path| {
            let ran = duct::cmd!(program, probe)
                .stdout_null()
                .stderr_null()
                .unchecked()
                .run();
            ran.is_ok_and(|it| it.status.code() == Some((probe == USAGE).into()))
        };
        self.install_unless(name, works, sources)
    }

    /// Tries each source whose client is installed, unless a program of this name `works` already.
    fn install_unless(
        &self,
        name: &str,
        works: impl Fn(&Path) -> bool,
        sources: &[(&str, Unpack)],
    ) -> Result<()> {
        let link = self.dir.join("bin").join(name);
        if works(&link) {
            return Ok(());
        }
        // A broken one would hide the system's.
        remove(&link)?;
        if which::which(name).is_ok_and(|program| works(&program)) {
            return Ok(());
        }

        for (client, unpack) in sources
            .iter()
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

    /// Builds a program that `st` is measured against, unless it is there. It gives `None` if that fails.
    pub fn peer(&self, package: &str, program: &str) -> Option<PathBuf> {
        let path = self.dir.join("peers/bin").join(program);
        // beads_rust uses unstable features, and a build script of its asks for a later Rust than it needs.
        let shell = Shell::new(&self.dir).env("RUSTC_BOOTSTRAP", "1");
        let args = "install --locked --ignore-rust-version --root peers"
            .split(' ')
            .chain(package.split(' '));
        (path.exists() || shell.run("cargo", args).is_ok()).then_some(path)
    }

    /// Installs `llama-server` and `model.gguf` in `llama`, unless they are there.
    pub fn need_llama(&self) -> Result<()> {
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

/// The numbers of a version such as `0.9.132`, for comparing.
fn version(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// Removes a folder, or a symbolic link without following it, if it is there.
fn remove(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}
