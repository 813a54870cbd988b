//! What to do about each error: for the user a command to paste, and for a worker an instruction.

use super::Error;
use crate::model::lifecycle::TaskState;
use crate::model::name::Id;
use crate::model::text::quoted;

impl Error {
    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        use TaskState::{Cancelled, Failed, Ready, Running, Verifying};
        let send = |id: &Id, text: String| format!("st worker send {id} {}", quoted(&text));
        Some(match self {
            Self::InvalidName { .. } => "use 1 to 64 letters, digits, '.', '_' or '-'".into(),
            Self::Pull(error) => error.hint.clone()?,
            Self::Config { advice, .. } => advice.clone()?,
            Self::Unknown {
                similar: Some(similar),
                ..
            }
            | Self::UnknownMachine { similar: Some(similar), .. } => format!("did you mean {similar}?"),
            Self::UnknownMachine { name, .. } => format!("add [machines.{name}] to your config.toml, or `Host {name}` to your ssh config"),
            Self::Unreachable { machine, .. } => format!("it has to answer without a prompt; st doctor --machine {machine}"),
            Self::PodLost { machine, .. } | Self::PodRefused { machine, .. } => format!("st doctor --machine {machine}"),
            Self::Unknown { what, .. } => format!("st {what} list"),
            Self::UnknownAgent { known, .. } => format!("the agents are {}", known.join(", ")),
            Self::UnknownItem(_) | Self::ItemClosed { .. } | Self::NotInInbox { .. } => "st attention ls".into(),
            Self::OverBudget { advice, .. } | Self::DependedOn { advice, .. } | Self::Declined { advice, .. } => advice.clone(),
            Self::IsALoop(id, Failed | Cancelled) => format!("st task retry {id} goes on with it; st task accept {id} --reason TEXT takes the best so far"),
            Self::IsALoop(id, _) => format!("st task show {id} lists them, each with its worker"),
            Self::NotAsSeen(id, _) => format!("st worker diff {id}"),
            Self::Cycle(_) => "st task graph shows the plan".into(),
            Self::NotTheReviewer { reviewer, .. } => {
                format!("if that is you, add --as {}", quoted(reviewer))
            }
            Self::NotAProduct { products, .. } if !products.is_empty() => {
                format!("its products are {}", products.join(", "))
            }
            Self::SeatTaken { .. } | Self::Held { .. } | Self::NoSlot(_) => {
                "`st task run` starts each task when it can".into()
            }
            Self::OutOfBounds { allow, .. } => format!("have it undo that, or allow it: {allow}"),
            Self::ConflictMarkers { id, .. } => send(id, "Resolve the conflict markers that you left, and commit.".into()),
            Self::GateBroken { id, .. } => format!("mend that, then st task verify {id}"),
            Self::NotChosen { id, .. } => format!("st worker pick {id} --best --commit needs no model"),
            Self::Outdated(id) => format!("st task verify {id}"),
            Self::MissionNotPassed { id, .. } => format!("st task show {id}"),
            Self::NoAgent => "install claude, codex, opencode or pi, or pass --agent sh".into(),
            Self::NameTaken(_) | Self::NameReserved { .. } => "choose another name, or start afresh with `st run new`".into(),
            Self::RunTaken(run) => format!("st run use {run}, or `st run new` with another name"),
            Self::OtherProject { run, .. } => format!("pass --run {run} to reach it from here"),
            Self::IsAFan(id) | Self::NotPicked(id) => format!("st worker fan {id} lists them, and st worker pick {id} --best takes one"),
            Self::NotAFan(id) => format!("st worker diff {id}, then st worker merge {id}"),
            Self::NoFan => "st worker start --task FILE --fan 3".into(),
            Self::NonePassed { id, .. } => format!("st worker fan {id}"),
            Self::AlreadyPicked(id) => format!("st worker wait {id}, or st worker stop {id}"),
            Self::NotReviewed(id) => format!("st worker pick {id} --commit asks them"),
            Self::PickedTooLate(id) => format!("st worker merge {id} --commit takes its work all the same"),
            Self::PickUncommitted { id, .. } => format!("st worker pick {id} --commit"),
            Self::Git(st_worktree::Error::TooLarge { .. }) => {
                "run it in the project's own folder, where an st.toml marks the top; list what is not needed in a .gitignore; or pass --any-size".into()
            }
            Self::Git(st_worktree::Error::NotInTrash { .. }) => "st worker restore lists what it holds".into(),
            Self::InsideWorker(_) | Self::NotAProduct { .. } => {
                "say in your answer what you need".into()
            }
            Self::WrongState {
                id,
                state: Running | Verifying,
                ..
            } => {
                format!("st worker wait {id}, or st worker stop {id}")
            }
            Self::WrongState {
                id,
                state: Failed | Cancelled,
                action: "start",
            } => {
                format!("st task retry {id}")
            }
            Self::WrongState {
                id, state: Ready, ..
            }
            | Self::NotStarted(id) => {
                format!("st task start {id}")
            }
            Self::DependencyNotDone { id, needs } => {
                match needs.iter().find(|(_, state)| state.has_ended()) {
                    Some((name, _)) => format!("st task retry {}/{name}", id.run()),
                    None => "`st task run` starts each task when it is ready".into(),
                }
            }
            Self::DependencyNotMerged { needed: id, .. }
            | Self::OnlyUncommitted { id, .. }
            | Self::JudgedWhole { id, .. } => {
                format!("st worker merge {id} --commit")
            }
            Self::DependencyNotCommitted { .. } => "commit those files, then start it again".into(),
            Self::DependencyUndone { needed, revert, is_cleaned, .. } => bring_back(needed, revert.as_deref(), *is_cleaned),
            Self::NoGates(id) => {
                format!("st task retry {id}, or st task accept {id} --reason TEXT")
            }
            Self::Cleaned(id) => format!("st worker restore {id}"),
            Self::NoWindow(id) => format!("st worker read {id} --follow"),
            Self::NotPassed { id, .. } => {
                format!("see `st task show {id}`; --no-gates merges it anyway, on the record")
            }
            Self::Conflict { id, .. }
            | Self::MergedResultFailed { id, .. }
            | Self::DependencyConflict { needed: id, .. } => format!("st worker resolve {id}"),
            Self::BranchGone { id, now, .. } => format!("st worker merge {id} --commit --into {}", quoted(now)),
            Self::RevertConflict { id, together, .. } if together.is_empty() => {
                format!("st worker diff {id} shows its change; take that out by hand, commit, and revert again")
            }
            Self::RevertConflict { together, .. } => format!("st task revert {}", words(together)),
            Self::RevertFailed { ids, .. } => format!("st task revert {} --no-gates", words(ids)),
            Self::NothingToResolve(id) => format!("st task show {id}"),
            Self::Git(st_worktree::Error::NoBranch { branch, .. }) => format!("git branch {}", quoted(branch)),
            Self::NoIdentity => "git config --global user.name NAME; git config --global user.email ADDRESS".into(),
            Self::InTheWay { .. } => "commit, stash or move those files".into(),
            Self::LeftBranch { branch, .. } => format!("git switch {}", quoted(branch)),
            Self::Unsaved { id, .. } => format!(
                "st worker merge {id} --commit, or st worker clean {id} --force to put it in the trash"
            ),
            Self::Interrupted => "resume with `st task run`, or stop with `st run cancel`".into(),
            Self::Graph(st_graph::Error::NewerFormat { .. }) => "upgrade st".into(),
            Self::Graph(st_graph::Error::Damaged(_) | st_graph::Error::Value(_)) | Self::Damaged(_) => {
                "no worktree or branch has been touched; put a copy of ST_HOME/state back, or move that folder aside to start afresh".into()
            }
            Self::Git(st_worktree::Error::Missing { .. }) => {
                "for a worker's worktree, `st worker restore ID` brings back all that was committed or had passed".into()
            }
            Self::Git(st_worktree::Error::NoCommit) => {
                "commit first: git add -A && git commit".into()
            }
            _ => return None,
        })
    }

    /// The message with its details and its hint, or else `otherwise`, in one line for the inbox.
    pub(crate) fn in_a_line(&self, otherwise: &str) -> String {
        let advice = self.hint().unwrap_or_else(|| otherwise.to_owned());
        let mut parts = vec![self.to_string()];
        parts.extend(self.details().into_iter().take(20).chain([advice]));
        parts.join("; ")
    }
}

fn words(ids: &[Id]) -> String {
    Vec::from_iter(ids.iter().map(Id::to_string)).join(" ")
}

/// The command that merges work again which the user has dropped, or taken out with the commit `revert`.
pub(crate) fn bring_back(id: &Id, revert: Option<&str>, is_cleaned: bool) -> String {
    match revert {
        Some(revert) => format!("git revert --no-edit {revert}"),
        None if is_cleaned => format!("st worker restore {id} && st worker merge {id}"),
        None => format!("st worker merge {id}"),
    }
}

/// What a merge goes into where there is no git. No branch has a space in its name.
pub(crate) const THE_FOLDER: &str = "the folder";

/// The name by which a worktree knows what it is merged into.
pub(crate) fn upstream_name(into: &str) -> &str {
    if into == THE_FOLDER { "main" } else { into }
}

/// What to tell a worker whose change conflicts.
pub(crate) fn conflict_advice(into: &str) -> String {
    let branch = upstream_name(into);
    format!("Merge {branch} into your branch, fix the conflicts and commit.")
}

/// What to tell a worker whose change passes alone and fails once merged.
pub(crate) fn merged_result_advice(into: &str) -> String {
    let branch = upstream_name(into);
    format!("Merge {branch} into your branch, make the gates pass and commit.")
}
