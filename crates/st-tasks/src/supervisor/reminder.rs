//! What an agent is told, once in an attempt, when it reports too early.

use crate::model::Attempt;

pub(super) enum Reminder {
    /// With what each missing product waits for.
    Products(Vec<String>),
    NoChange,
}

impl Reminder {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Products(waits) => format!(
                "Your task is not done yet. It waits for:\n\n- {}\n\nFinish what each stands for, then set \
                 it and end your turn. If you cannot, run `st worker fail --reason \"why\"`.",
                waits.join("\n- ")
            ),
            Self::NoChange => "You have changed nothing in your worktree, so your task is not done. Do it now. If it \
                 needs no change, run `st worker done --no-change \"why\"`. If you cannot do it, run \
                 `st worker fail --reason \"why\"`."
                .to_owned(),
        }
    }

    /// Notes that it has been given, and returns the line for the task's history.
    pub(super) fn note(&self, attempt: &mut Attempt) -> String {
        let (given, line) = match self {
            Self::Products(_) => (&mut attempt.reminded, "was told which products are missing"),
            Self::NoChange => (
                &mut attempt.was_told_of_no_change,
                "was told that it has changed nothing",
            ),
        };
        *given = true;
        line.to_owned()
    }
}
