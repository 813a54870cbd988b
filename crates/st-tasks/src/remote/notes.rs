//! Recording a remote worker's commands, news and refused writes in the graph. Each note counts
//! once: its number is recorded in the transaction that acts on it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use st_graph::SubjectId;

use super::connection::RemoteCall;
use super::contact::note_contact;
use super::wire::{Access, CALL, Note, NoteReply, Relayed, Response, WorkerCall};
use crate::model::{IoContext, Receipt, Result, Stage, Task, headline};
use crate::ownership;
use crate::services::Services;
use crate::store::{self, Store, news};
use crate::sys::{Topic, relative};

fn refusal(why: &str) -> NoteReply {
    Some(Relayed {
        code: 1,
        out: String::new(),
        err: format!("error: {why}\n"),
    })
}

/// Deals with the responses that any streaming request may bring. A gate that is checked by itself
/// has no `key`.
pub(super) fn take_response(
    services: &Services,
    key: Option<SubjectId>,
    remote_home: &str,
    remote_call: &mut RemoteCall,
    response: Response,
) -> Result<()> {
    let reply = match (response, key) {
        (Response::Here, Some(key)) if services.is_supervisor() => {
            return note_contact(services, key, None);
        }
        (Response::Here, _) => return Ok(()),
        (Response::Note(note), Some(key)) if note.kind == CALL => {
            run_call(services, key, remote_home, note)?
        }
        (Response::Note(note), Some(key)) => {
            take_note(&services.store, key, remote_home, note).map(|()| None)?
        }
        (Response::Note(_), None) => refusal("this gate belongs to no task"),
        (response, _) => return remote_call.unexpected(response),
    };
    remote_call.send(&reply);
    Ok(())
}

fn take_note(
    store: &Store,
    key: SubjectId,
    remote_home: &str,
    Note { seq, kind, data }: Note,
) -> Result<()> {
    store.write(|change| {
        let task = store::load_key(change, key)?;
        let (here, there) = (
            &task.worker()?.dir,
            task.remote().and_then(|it| it.dir.as_ref()),
        );
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        match (&*kind, there) {
            _ if !store::take_note_once(change, key, remote_home, seq)? => Ok(()),
            ("news", _) => news::add(change, &task, text(&data["text"])),
            ("refusal", _) => {
                let layer =
                    serde_json::from_value(data["layer"].clone()).map_err(st_graph::Error::from)?;
                ownership::record_refusal(change, &task, &here.join(text(&data["path"])), layer)
            }
            ("stray", Some(there)) => {
                let path = here.join(relative(&PathBuf::from(text(&data)), there));
                Ok(change.note(key, "stray", &path.to_string_lossy())?)
            }
            _ => Ok(()),
        }
    })
}

/// Runs the command as the worker would have here, with the same limits.
fn run_call(
    services: &Services,
    key: SubjectId,
    remote_home: &str,
    note: Note,
) -> Result<NoteReply> {
    let call = serde_json::from_value::<WorkerCall>(note.data).ok();
    let Some((access, call)) = call.and_then(|call| Some((Access::of(&call.args)?, call))) else {
        return Ok(refusal("a worker on another machine cannot run that"));
    };
    let was_handled = || {
        services
            .store
            .read(|view| store::is_note_taken(view, key, remote_home, note.seq))
    };
    if was_handled()? {
        return Ok(None);
    }
    let task = wait_for_message_count(services, key, &call)?;
    let receipt = Receipt {
        remote_home: remote_home.to_owned(),
        seq: note.seq,
        launch: call.launch,
        messages_taken: call.messages_taken,
    };
    let mut command = Command::new(&services.program);
    command
        .args(&call.args)
        .current_dir("/")
        .env("ST_HOME", services.home.root())
        .env("ST_CONFIG", &services.config_file)
        .env("ST_RUN", task.id.run().as_str())
        .env("ST_WORKER", task.id.to_string())
        .env(
            Receipt::VARIABLE,
            serde_json::to_string(&receipt).map_err(st_graph::Error::from)?,
        )
        .stdin(Stdio::null());
    let output = command.output().at("start", &services.program)?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let code = output
        .status
        .code()
        .and_then(|code| u8::try_from(code).ok());
    let answer = Relayed {
        code: code
            .ok_or_else(|| std::io::Error::other(output.status.to_string()))
            .doing("pass a command on")?,
        out: text(&output.stdout),
        err: text(&output.stderr),
    };
    if answer.code != 0 && access == Access::Writes {
        // The worker may have stopped waiting for the reply, so the refusal goes into its history.
        let line = format!(
            "a command of its own was refused: {}",
            headline(&answer.err)
        );
        let is_new = services.store.write(|change| {
            let is_new = store::take_note_once(change, key, remote_home, note.seq)?;
            is_new
                .then(|| news::add(change, &store::load_key(change, key)?, line))
                .transpose()
        })?;
        return Ok(is_new.map(|()| answer));
    }
    Ok(Some(answer))
}

/// Waits until the supervisor has recorded the messages that the agent took before this call. The
/// agent can act on a message sooner than that.
fn wait_for_message_count(services: &Services, key: SubjectId, call: &WorkerCall) -> Result<Task> {
    loop {
        let task = services.store.task(key)?;
        let activity = &task.worker()?.activity;
        let is_ahead = match task.stage() {
            Stage::Due => {
                call.messages_taken > activity.messages_taken
                    || (activity.resume && activity.messages.is_empty())
            }
            Stage::Working => call.messages_taken > activity.messages_taken,
            _ => false,
        };
        if !is_ahead || call.launch != activity.launch || !services.is_supervisor() {
            return Ok(task);
        }
        services.store.notifier.notify(Topic::Task(key));
        std::thread::sleep(Duration::from_millis(50));
    }
}
