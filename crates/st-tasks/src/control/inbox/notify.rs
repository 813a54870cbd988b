//! Running the user's `notify` command for what is new in the inbox.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::{Item, ItemKind, items_of, person};
use crate::model::{IoContext, Name, Result, command_line, cut};
use crate::services::Services;
use crate::store::{Run, runs};
use crate::sys::{Home, make_private};

/// Runs the user's `notify` for each item of the run that it has not been run for. Trouble with
/// that must not stop the work, so it goes to the run's `.notify.log`.
pub(crate) fn announce(services: &Services, run: &Name) -> Result<()> {
    let config = services.user_settings().ok();
    let Some(command) = config.and_then(|config| config.notify) else {
        return Ok(());
    };
    let user = person(services, None)?;
    let new = services.store.write(|change| {
        let run = Run::named(change, run)?;
        let mut items = items_of(change, &run, &user)?;
        let known: Vec<String> = change.field(run.key, "announced")?.unwrap_or_default();
        let now = Vec::from_iter(items.iter().map(|item| &item.id));
        change.set_field(run.key, "announced", &now)?;
        items.retain(|item| !known.contains(&item.id));
        Ok(items)
    })?;
    notify(services, &command, run, &new)
}

/// Runs the user's `notify` for the end of a run, once until something is started again. With `is_driven` its
/// scheduler says that nothing more can go on. Otherwise it has ended once all its tasks have, and nothing is to be merged.
pub(crate) fn announce_end(services: &Services, run: &Name, is_driven: bool) -> Result<()> {
    let Some(command) = services
        .user_settings()
        .ok()
        .and_then(|config| config.notify)
    else {
        return Ok(());
    };
    let user = person(services, None)?;
    let end = services.store.write(|change| {
        let (mut known, tally) = (Run::named(change, run)?, runs::tally(change, run)?);
        let is_merged_whole =
            known.record.target.is_some() && runs::mission_of(change, run)?.is_some();
        let has_ended = is_driven || (!is_merged_whole && tally.keys().all(|it| it.has_ended()));
        if !has_ended || tally.is_empty() || known.record.is_end_announced {
            return Ok(None);
        }
        known.record.is_end_announced = true;
        known.save(change)?;
        let counts = Vec::from_iter(
            tally
                .iter()
                .map(|(state, count)| format!("{count} {state}")),
        )
        .join(", ");
        let how = if tally.keys().all(|it| it.has_ended()) {
            "has ended"
        } else {
            "can go no further"
        };
        let text = format!("the run {run} {how}: {counts}; st run report --run {run}");
        Ok(Some(Item::new(
            ItemKind::End,
            format!("{run}:end"),
            run,
            &user,
            text,
        )))
    })?;
    notify(services, &command, run, end.as_slice())
}

fn notify(services: &Services, command: &[String], run: &Name, items: &[Item]) -> Result<()> {
    for item in items {
        make_private(&services.home.run_logs(run))?;
        let path = services.home.notify_log(run);
        let log = std::fs::File::options()
            .append(true)
            .create(true)
            .open(&path);
        let mut log = log.at("open", &path)?;
        if let Err(error) = run_command(&services.home, command, item, &log) {
            let _ = writeln!(log, "cannot run notify for {}: {error}", item.id);
        }
    }
    Ok(())
}

fn run_command(
    home: &Home,
    argv: &[String],
    item: &Item,
    log: &std::fs::File,
) -> std::io::Result<()> {
    // A file, so that the command can read it whenever it likes, also after this process.
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(&input, item)?;
    writeln!(input)?;
    std::io::Seek::rewind(&mut input)?;
    let mut child = Command::new(&argv[0])
        .args(&argv[1..])
        .env("ST_HOME", home.root())
        .env_remove("ST_WORKER")
        .env("ST_RUN", item.run.as_str())
        .env("ST_ITEM_ID", &item.id)
        .env(
            "ST_ITEM_KIND",
            serde_json::json!(item.kind).as_str().unwrap_or_default(),
        )
        .env("ST_ITEM_REVIEWER", &item.reviewer)
        .env("ST_ITEM_QUESTION", cut(&item.question, 4_000))
        .env("ST_ITEM_APPROVE", command_line(&item.approve))
        .env("ST_ITEM_REJECT", command_line(&item.reject))
        .process_group(0)
        .stdin(Stdio::from(input))
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()?;
    std::thread::spawn(move || child.wait());
    Ok(())
}
