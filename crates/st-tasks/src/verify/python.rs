//! Making Python import the code that is being judged.
//!
//! `pip install -e` points an environment at one working tree, as a rule the user's checkout. A gate in any
//! other would test that code and not its own.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use st_gates::{Context, Gate};
use st_worktree::Checkout;

use super::checks::Reach;

/// Prints where imports are looked for. setuptools lists some packages in a finder of its own.
const IMPORT_FOLDERS: &str = "import os, sys
for folder in sys.path: print(folder)
for name, module in list(sys.modules.items()):
    if name.startswith('__editable__'):
        for package, path in getattr(module, 'MAPPING', {}).items():
            print(os.path.normpath(os.path.join(path, *['..'] * len(package.split('.')))))";

/// The interpreters that the gate may start.
fn interpreters(root: &Path, gate: &dyn Gate, context: &Context) -> BTreeSet<PathBuf> {
    let Some(invocation) = gate.invocation(context.variables()) else {
        return BTreeSet::new();
    };
    let dir = context.workspace().join(&invocation.dir);
    let reach = Reach::of(
        &root.to_owned(),
        &invocation.script,
        dir.strip_prefix(root).unwrap_or("".as_ref()),
    );
    // A script may set a `PATH` of its own, so each word that looks like a program's path counts.
    let words = invocation
        .script
        .split([' ', '=', ':', '"', '\''])
        .chain(reach.words.iter().map(String::as_str));
    let path = context.env().get(std::ffi::OsStr::new("PATH"));
    let interpreter = |word: &str| {
        let name = word.rsplit('/').next()?;
        let word = match name {
            "bin" => format!("{word}/python"),
            "activate" => format!("{}python", word.strip_suffix(name)?),
            _ if name.starts_with("py") || name == "coverage" || word.contains("bin/") => {
                word.to_owned()
            }
            _ => return None,
        };
        let program = which::which_in(word, path, &dir).ok()?;
        if program.file_name()?.to_str()?.starts_with("python") {
            return Some(program);
        }
        Some(program.canonicalize().ok()?.with_file_name("python")).filter(|it| it.exists())
    };
    words.chain(["python3"]).filter_map(interpreter).collect()
}

/// A `PYTHONPATH` for the gate, if its Python would look in another working tree than `root`.
pub(super) fn import_path(
    checkout: &Checkout,
    root: &Path,
    gate: &dyn Gate,
    context: &Context,
) -> Option<OsString> {
    let (trees, mut folders) = (checkout.working_trees(), Vec::new());
    for interpreter in interpreters(root, gate, context) {
        let mut command = Command::new(interpreter);
        command
            .args(["-c", IMPORT_FOLDERS])
            .current_dir(context.workspace())
            .envs(context.env());
        let Ok(output) = command.stdin(Stdio::null()).stderr(Stdio::null()).output() else {
            continue;
        };
        for folder in String::from_utf8_lossy(&output.stdout)
            .lines()
            .map(Path::new)
            .filter(|it| it.is_absolute())
        {
            let folder = folder.canonicalize().unwrap_or(folder.to_owned());
            let inner = trees
                .iter()
                .rev()
                .find_map(|tree| folder.strip_prefix(tree).ok());
            let is_installed = folder
                .iter()
                .any(|it| it == "site-packages" || it == "lib-dynload");
            let own = inner
                .filter(|_| !is_installed && !folder.starts_with(root))
                .map(|it| root.join(it));
            folders.extend(own.filter(|it| it.is_dir() && !folders.contains(it)));
        }
    }
    let inherited = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
    let is_needed = !folders.is_empty();
    folders.extend(inherited.iter().flat_map(env::split_paths));
    env::join_paths(folders).ok().filter(|_| is_needed)
}

/// Removes the bytecode that is no newer than its source. Python trusts it by the source's size and its time
/// in whole seconds, so it misses a quick edit.
pub(super) fn drop_stale_bytecode<'a>(root: &Path, sources: impl Iterator<Item = &'a PathBuf>) {
    let written = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
    for folder in BTreeSet::from_iter(sources.filter_map(|it| it.parent())) {
        let folder = root.join(folder);
        for cached in std::fs::read_dir(folder.join("__pycache__"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = cached
                .file_name()
                .to_string_lossy()
                .split('.')
                .next()
                .map(|it| format!("{it}.py"));
            if written(&folder.join(name.unwrap_or_default())) >= written(&cached.path()) {
                let _ = std::fs::remove_file(cached.path());
            }
        }
    }
}
