//! `st init`: writing a project's `st.toml`, and trying its commands in a fresh worktree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use st_gates::{Context, Verdict};
use st_worktree::Checkout;
use walkdir::WalkDir;

use super::Caller;
use super::spec::blank_spec;
use super::tasks::folder_context;
use crate::config::{Config, PROJECT_FILE, Starter};
use crate::model::{Error, Id, IoContext, Name, Result, Spec, headline};
use crate::services::Services;
use crate::sys::make_private;
use crate::views::GateCheck;
use crate::workspace::{self, ToolFolder};
use crate::{agent, verify};

/// A project's `st.toml`, and what came of its commands in a fresh worktree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Initialized {
    /// The file.
    pub file: PathBuf,
    /// The kind of project that it was written for. `None` if it was there already, and was left as it is.
    pub written_for: Option<String>,
    /// Whether the setup and all gates passed, and there is a gate.
    pub green: bool,
    /// Why the setup failed, with the end of its output. The gates have then not run.
    pub setup_failure: Option<String>,
    /// The gates.
    #[serde(flatten)]
    pub check: GateCheck,
    /// What the commands write and git did not ignore. These patterns were added to `.git/info/exclude`.
    pub ignored: Vec<String>,
}

pub(crate) fn initialize(services: &Services, caller: &Caller) -> Result<Initialized> {
    let top = caller.folder(&caller.place.root)?;
    let file = top.join(PROJECT_FILE);
    let spec_now = || {
        let config = Config::load(&top, &services.config_file)?;
        let mut spec = Spec {
            dir: top.clone(),
            ..blank_spec(caller, &config)?
        };
        config.defaults.give_to(&mut spec, false);
        Ok::<_, Error>(spec)
    };
    workspace::require_checkout(&services.home, &spec_now()?)?;
    let written_for = file
        .symlink_metadata()
        .is_err()
        .then(|| write_starter(&top, &file))
        .transpose()?;

    let mut spec = spec_now()?;
    let checkout = workspace::checkout_of(&services.home, &spec)?;
    let _shadow = checkout
        .is_shadow()
        .then(|| workspace::pin_shadow(services, checkout.clone(), &spec))
        .transpose()?;
    let path = services.home.first_trial(&top);
    path.parent().map_or(Ok(()), make_private)?;
    let scratch = checkout.scratch(&path, &checkout.head()?)?;
    spec.dir = scratch.path().to_owned();
    let before = HashSet::from_iter(
        WalkDir::new(&spec.dir)
            .into_iter()
            .flatten()
            .map(|it| it.into_path()),
    );

    let name = Name::resembling("init");
    let context = folder_context(services, caller, &name, &spec)?;
    let (setup_failure, check) = services.block_on(
        None,
        try_out(services, &Id::new(name.clone(), name), &spec, &context),
    )?;
    let ignored = if checkout.is_shadow() {
        Vec::new()
    } else {
        ignore_by_products(&checkout, &spec.dir, &before)?
    };
    let green =
        setup_failure.is_none() && check.verdict == Verdict::Pass && !check.gates.is_empty();
    Ok(Initialized {
        file,
        written_for,
        green,
        setup_failure,
        check,
        ignored,
    })
}

fn write_starter(top: &Path, file: &Path) -> Result<String> {
    let starter = Starter::detect(top).ok_or_else(|| Error::Declined {
        what: format!(
            "{} has no tests of Cargo, npm, pnpm, Python, Go or Make",
            top.display()
        ),
        advice:
            "write an st.toml with a line like gates = [\"./test.sh\"]; `st init` then tries it"
                .to_owned(),
    })?;
    let mut new = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .tempfile_in(top)
        .at("write in", top)?;
    new.write_all(starter.to_toml().as_bytes())
        .at("write", file)?;
    new.persist_noclobber(file)
        .map_err(std::io::Error::from)
        .at("write", file)?;
    Ok(starter.kind.to_owned())
}

async fn try_out(
    services: &Services,
    id: &Id,
    spec: &Spec,
    context: &Context,
) -> Result<(Option<String>, GateCheck)> {
    let gates = services.gates_of(spec)?;
    if let Some(setup) = &spec.setup {
        services.show_progress(&format!("setting up a fresh worktree: {}", headline(setup)));
        if let Err(error) = agent::require_set_up(setup, agent::run_setup(setup, context).await) {
            let why = [vec![error.to_string()], error.details()]
                .concat()
                .join("\n");
            let mut check = GateCheck::new(&gates, &[]);
            check.verdict = Verdict::Fail;
            return Ok((Some(why), check));
        }
    }
    gates
        .iter()
        .for_each(|it| services.show_progress(&format!("trying {}", headline(it.name()))));
    Ok((
        None,
        GateCheck::new(
            &gates,
            &verify::check_folder(services, id, spec, context).await?,
        ),
    ))
}

/// Or else every worker's change would hold them. `before` has all that the worktree at `root` began with.
fn ignore_by_products(
    checkout: &Checkout,
    root: &Path,
    before: &HashSet<PathBuf>,
) -> Result<Vec<String>> {
    let Some(worktree) = Checkout::discover(root)? else {
        return Ok(Vec::new());
    };
    let mut new = BTreeMap::new();
    for path in worktree.uncommitted()? {
        let outermost = path
            .ancestors()
            .filter(|it| !it.as_os_str().is_empty() && !before.contains(&root.join(it)))
            .last();
        new.extend(
            outermost
                .and_then(Path::to_str)
                .map(|it| (it.trim_end_matches('/').to_owned(), root.join(it))),
        );
    }
    let pattern = |(path, whole): (&String, &PathBuf)| match path.rsplit('/').next() {
        Some(name) if whole.is_dir() && ToolFolder::of(whole).is_some() => format!("{name}/"),
        _ => format!("/{path}"),
    };
    let is_plain = |it: &String| !it.contains(['*', '?', '[', '\\', '\n']);
    let patterns = Vec::from_iter(BTreeSet::from_iter(
        new.iter().map(pattern).filter(is_plain),
    ));
    if !patterns.is_empty() {
        let info = checkout.common_dir().join("info");
        let text = format!(
            "\n# What the commands of st.toml write\n{}\n",
            patterns.join("\n")
        );
        let open = || {
            fs::OpenOptions::new()
                .create(true)
                .append(true)
                .open(info.join("exclude"))
        };
        fs::create_dir_all(&info)
            .and_then(|()| open()?.write_all(text.as_bytes()))
            .at("write in", &info)?;
    }
    Ok(patterns)
}
