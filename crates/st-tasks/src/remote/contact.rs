//! Trying again until a machine answers, and showing the task as unreachable meanwhile.

use std::time::{Duration, Instant};

use st_graph::SubjectId;

use crate::control::inbox;
use crate::model::{Error, Result};
use crate::services::Services;
use crate::store::news;

/// The pause before the next try, for a machine that has been out of reach `since` then.
pub(super) fn retry_pause(since: Instant) -> Duration {
    (since.elapsed() / 8).clamp(Duration::from_millis(250), Duration::from_secs(30))
}

/// In a supervisor, tries again for as long as a machine is out of reach, and shows the task as
/// unreachable meanwhile. A command tries once.
pub(super) async fn retry_until_reached<T>(
    services: &Services,
    key: Option<SubjectId>,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let (mut since, Some(key)) = (None, key.filter(|_| services.is_supervisor())) else {
        return attempt().await;
    };
    loop {
        match attempt().await {
            Err(error) if error.is_out_of_reach() => note_contact(services, key, Some(&error))?,
            outcome => return note_contact(services, key, None).and(outcome),
        }
        tokio::time::sleep(retry_pause(*since.get_or_insert_with(Instant::now))).await;
    }
}

/// Records that contact was lost, or with `None` that it is back. A machine that answers and cannot be used, as
/// after a login has expired, is in the inbox meanwhile.
pub(super) fn note_contact(
    services: &Services,
    key: SubjectId,
    lost: Option<&Error>,
) -> Result<()> {
    let store = &services.store;
    let why = lost.map(ToString::to_string);
    if store
        .task(key)?
        .activity()
        .is_none_or(|activity| activity.unreachable == why)
    {
        return Ok(());
    }
    let needs = |why: &str, machine: &str| {
        format!(
            "{why}; it goes on by itself once that is mended; to check: st doctor --machine {machine}"
        )
    };
    let run = store.update(key, |task, change| {
        let why = why.filter(|_| task.state().is_active());
        let activity = &mut task.worker_mut()?.activity;
        let earlier = &activity.unreachable;
        activity
            .needs
            .take_if(|it| earlier.as_ref().is_some_and(|why| it.starts_with(why)));
        if let (Some(why), Some(Error::Unfit { machine, .. })) = (&why, lost) {
            activity.needs = Some(needs(why, machine));
        }
        let line = match (
            std::mem::replace(&mut activity.unreachable, why.clone()),
            why,
        ) {
            (None, Some(why)) => format!("is unreachable, and carries on: {why}"),
            (Some(_), None) => "is within reach again".to_owned(),
            _ => return Ok(task.id.run().clone()),
        };
        news::add(change, task, line).map(|()| task.id.run().clone())
    })?;
    inbox::announce(services, &run)
}
