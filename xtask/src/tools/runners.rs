//! The test runners whose output `st` reads, besides Cargo's and Node's own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};

use super::unpack::unpack_conda;
use super::{Tools, Unpack, remove};
use crate::shell::Shell;

const NPM: [(&str, &str); 2] = [("jest", "29.7.0"), ("vitest", "3.2.7")];
const PYPI: [(&str, &str); 2] = [("pytest", "9.2.0"), ("black", "26.12.0")];

impl Tools {
    /// Installs pytest, black, jest, vitest, and Go unless that is on the `PATH`.
    pub fn need_test_runners(&self) -> Result<()> {
        self.need_npm("runners", &NPM, &NPM.map(|(name, _)| name))?;
        self.link(&self.dir.join("runners/node_modules/.bin"), &NPM)?;
        self.need_python()?;
        self.link(&self.dir.join("python/bin"), &PYPI)?;
        self.need_program("make", "--version")?;
        let conda: Unpack = |name, dir| Ok(unpack_conda("go-nocgo", dir)?.with_file_name(name));
        self.need("go", "version", &[("micromamba", conda)])
    }

    fn need_python(&self) -> Result<()> {
        let wanted = PYPI.map(|(name, version)| format!("{name}=={version}"));
        let receipt = self.dir.join("python/installed");
        if fs::read_to_string(&receipt).is_ok_and(|it| it == wanted.join(" ")) {
            return Ok(());
        }
        which::which("python3").context("this needs Python 3.10 or later, with venv")?;
        let dir = self.empty_folder("python")?;
        Shell::new(&dir).run("python3", ["-m", "venv", "."])?;
        let install = ["install", "--quiet"]
            .map(String::from)
            .into_iter()
            .chain(wanted.clone());
        Shell::new(&dir).run(&dir.join("bin/pip").display().to_string(), install)?;
        Ok(fs::write(receipt, wanted.join(" "))?)
    }

    fn link(&self, folder: &Path, packages: &[(&str, &str)]) -> Result<()> {
        packages.iter().try_for_each(|(name, _)| {
            let link = self.dir.join("bin").join(name);
            remove(&link)?;
            Ok(symlink(folder.join(name), link)?)
        })
    }
}
