//! What a release has to pass beside the tests: packaging, and both ways to install.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use xtask::Shell;

const PLAN: &str = "git init -q && git commit -q --allow-empty -m Start
echo 'echo one >one' | st task create one --task - --worktree --gate 'test -s one'
echo 'cp one two' | st task create two --task - --worktree --deps one
st task run --agent sh --headless --merge && test -s two";

/// It installs what is committed.
pub(crate) fn run(root: &Path) -> Result<()> {
    let (scratch, target) = (tempfile::tempdir()?, root.join("target"));
    let shell = Shell::new(root).env("CARGO_TARGET_DIR", &target);
    shell.run("cargo", ["package", "--workspace", "--locked"])?;
    let url = format!("file://{}", root.display());
    let install = |name: &str, source: [&str; 2]| {
        let dir = scratch.path().join(name);
        let args = [
            "install", "--locked", source[0], source[1], "st-cli", "--root",
        ]
        .map(OsString::from);
        shell.run("cargo", args.into_iter().chain([dir.clone().into()]))?;
        smoke_test(&dir)
    };
    install("path", ["--path", "crates/st-cli"])?;
    // Cargo would take the checkout's build for the clone's, and compile nothing.
    shell.run("cargo", ["clean", "--release", "--workspace"])?;
    install("git", ["--git", &url])
}

/// Runs a plan with the `st` that is installed under `dir`, and asks for its page.
fn smoke_test(dir: &Path) -> Result<()> {
    let (project, home) = (dir.join("project"), dir.join("home"));
    fs::create_dir(&project)?;
    fs::write(
        dir.join(".gitconfig"),
        "[user]\nname = Release\nemail = release@localhost\n",
    )?;
    let shell = Shell::new(&project)
        .env("HOME", dir)
        .env("ST_HOME", &home)
        .without(&["ST_CONFIG", "XDG_CONFIG_HOME"]);
    shell
        .path_first(&dir.join("bin"))?
        .run("sh", ["-ec", PLAN])?;

    let server = duct::cmd!(dir.join("bin/st"), "web")
        .dir(&project)
        .env("ST_HOME", &home)
        .reader()?;
    let mut url = String::new();
    let page = BufReader::new(&server)
        .read_line(&mut url)
        .map_err(Into::into)
        .and_then(|_| get(url.trim()));
    server.kill()?;
    ensure!(page?.contains(">two<"), "the page does not show the plan");
    Ok(())
}

fn get(url: &str) -> Result<String> {
    let (host, path) = url
        .trim_start_matches("http://")
        .split_once('/')
        .context("the page's address")?;
    let (mut stream, mut reply) = (TcpStream::connect(host)?, String::new());
    write!(stream, "GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n")?;
    stream.read_to_string(&mut reply)?;
    Ok(reply)
}
