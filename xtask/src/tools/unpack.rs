//! Unpacking a package from conda-forge or Debian into a folder, with no root.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use crate::shell::Shell;

pub(super) fn unpack_conda(name: &str, dir: &Path) -> Result<PathBuf> {
    let args = "create --yes --quiet --override-channels --channel conda-forge --prefix ./env";
    let shell = Shell::new(dir).env("MAMBA_ROOT_PREFIX", dir.join("mamba"));
    shell.run("micromamba", args.split(' ').chain(name.split(' ')))?;
    Ok(dir.join("env/bin").join(name))
}

pub(super) fn unpack_debian(name: &str, dir: &Path) -> Result<PathBuf> {
    extract(&[name], dir)?;
    launcher(dir, &format!("usr/bin/{name}"), "")
}

pub(super) fn unpack_openssh(name: &str, dir: &Path) -> Result<PathBuf> {
    let (package, folder) = match name {
        "sshd" => ("openssh-server", "sbin"),
        _ => ("openssh-client", "bin"),
    };
    extract(&[package], dir)?;
    launcher(dir, &format!("usr/{folder}/{name}"), "")
}

/// Debian's Chromium, with fonts of its own, so that a page looks the same everywhere.
pub(super) fn unpack_chromium(dir: &Path) -> Result<PathBuf> {
    extract(
        &[
            "chromium",
            "chromium-common",
            "fonts-inter",
            "fonts-jetbrains-mono",
            "fonts-dejavu-core",
        ],
        dir,
    )?;
    let alias = |name, font| {
        format!(
            "<alias binding='strong'><family>{name}</family><prefer><family>{font}</family></prefer></alias>"
        )
    };
    let aliases = [
        ("system-ui", "Inter"),
        ("sans-serif", "Inter"),
        ("ui-monospace", "JetBrains Mono"),
        ("monospace", "JetBrains Mono"),
    ];
    let aliases = String::from_iter(aliases.map(|(name, font)| alias(name, font)));
    let fonts = format!(
        "<fontconfig><dir prefix='relative'>root/usr/share/fonts</dir><cachedir prefix='xdg'>fontconfig</cachedir>{aliases}</fontconfig>"
    );
    let file = dir.join("fonts.conf");
    fs::write(&file, fonts)?;
    let setting = format!(
        "FONTCONFIG_FILE={}",
        shlex::try_quote(&file.to_string_lossy())?
    );
    launcher(dir, "usr/lib/chromium/chromium", &setting)
}

/// Downloads packages and the libraries that the system lacks for them. Apt gets package
/// lists and a cache of its own, so this needs no root and changes nothing outside `dir`.
pub(super) fn extract(packages: &[&str], dir: &Path) -> Result<()> {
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
    let install = [
        "install",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
    ];
    apt(&[&install, packages].concat())?;
    for entry in fs::read_dir(dir.join("cache/archives"))? {
        let package = entry?.path();
        if package.extension() == Some("deb".as_ref()) {
            shell.run(
                "dpkg-deb",
                [Path::new("--extract"), &package, Path::new("root")],
            )?;
        }
    }
    Ok(())
}

/// A script that runs an extracted `program` with its libraries, and with `setting` in its environment.
fn launcher(dir: &Path, program: &str, setting: &str) -> Result<PathBuf> {
    let root = dir.join("root");
    let libraries = ["lib", "usr/lib"]
        .iter()
        .flat_map(|lib| fs::read_dir(root.join(lib)));
    let libraries = libraries.flatten().flatten().map(|entry| entry.path());
    // PulseAudio keeps a library in a folder of its own.
    let libraries = env::join_paths(
        libraries
            .flat_map(|it| [it.join("pulseaudio"), it])
            .filter(|it| it.is_dir()),
    )?;
    let script = format!(
        "#!/bin/sh\n{setting} LD_LIBRARY_PATH={} exec {} \"$@\"\n",
        shlex::try_quote(&libraries.to_string_lossy())?,
        shlex::try_quote(&root.join(program).to_string_lossy())?,
    );
    let launcher = dir.join("launch");
    fs::write(&launcher, script)?;
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755))?;
    Ok(launcher)
}
