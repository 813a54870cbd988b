//! Taking what a remote worker said and tried into the graph. Each note counts once: its number is
//! recorded in the transaction that acts on it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};

use super::Relayed;
use super::link::Talk;
use super::wire::{Access, CALL, Call, Note, Reply, Word};
use crate::error::{Doing, Error, Result};
use crate::machine::Stage;
use crate::project::Project;
use crate::task::Task;
use crate::{news, owns, store};

/// Goes with a command that is run here for a remote worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    post: String,
    seq: u64,
    launch: u32,
    handed: u32,
}

impl Receipt {
    pub(crate) const VARIABLE: &str = "ST_RECEIPT";

    /// Refuses a command that has been carried out already.
    pub(crate) fn take(&self, change: &Change<'_>, key: SubjectId) -> Result<()> {
        match hear(change, key, &self.post, self.seq)? {
            true => Ok(()),
            false => Err(Error::Belated),
        }
    }

    /// Refuses a report from before the worker's latest launch or message.
    pub(crate) fn require_current(&self, task: &Task) -> Result<()> {
        let life = &task.worker()?.life;
        match self.launch == life.launch && self.handed >= life.handed {
            true => Ok(()),
            false => Err(Error::Belated),
        }
    }
}

fn is_heard(view: &View<'_>, key: SubjectId, post: &str, seq: u64) -> Result<bool> {
    Ok(view.field::<u64>(key, &format!("heard/{post}"))? >= Some(seq))
}

/// Records the note's number, and says whether it is new.
fn hear(change: &Change<'_>, key: SubjectId, post: &str, seq: u64) -> Result<bool> {
    let is_new = !is_heard(change, key, post, seq)?;
    if is_new {
        change.set_field(key, &format!("heard/{post}"), &seq)?;
    }
    Ok(is_new)
}

fn refusal(why: &str) -> Reply {
    Some(Relayed {
        code: 1,
        out: String::new(),
        err: format!("error: {why}\n"),
    })
}

impl Project {
    /// Deals with the words that any long request may bring. A gate that is checked by itself has no `key`.
    pub(super) fn hear(
        &self,
        key: Option<SubjectId>,
        post: &str,
        talk: &mut Talk,
        word: Word,
    ) -> Result<()> {
        let reply = match (word, key) {
            (Word::Here, Some(key)) if self.is_supervisor => return self.note_contact(key, None),
            (Word::Here, _) => return Ok(()),
            (Word::Note(note), Some(key)) if note.kind == CALL => self.run_call(key, post, note)?,
            (Word::Note(note), Some(key)) => self.take_note(key, post, note).map(|()| None)?,
            (Word::Note(_), None) => refusal("this gate belongs to no task"),
            (word, _) => return talk.unexpected(word),
        };
        talk.say(&reply);
        Ok(())
    }

    fn take_note(&self, key: SubjectId, post: &str, Note { seq, kind, data }: Note) -> Result<()> {
        self.store.write(|change| {
            let task = store::load_key(change, key)?;
            let (here, there) = (
                &task.worker()?.dir,
                task.remote().and_then(|it| it.dir.as_ref()),
            );
            let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
            match (&*kind, there) {
                _ if !hear(change, key, post, seq)? => Ok(()),
                ("news", _) => news::tell(change, &task, text(&data["text"])),
                ("refusal", _) => {
                    let layer = serde_json::from_value(data["layer"].clone())
                        .map_err(st_graph::Error::from)?;
                    owns::record_refusal(change, &task, &here.join(text(&data["path"])), layer)
                }
                ("stray", Some(there)) => {
                    let path = here.join(owns::relative(&PathBuf::from(text(&data)), there));
                    Ok(change.note(key, "stray", &path.to_string_lossy())?)
                }
                _ => Ok(()),
            }
        })
    }

    /// Runs the command as the worker would have here, with the same limits.
    fn run_call(&self, key: SubjectId, post: &str, note: Note) -> Result<Reply> {
        let call = serde_json::from_value::<Call>(note.data).ok();
        let Some((access, call)) = call.and_then(|call| Some((Access::of(&call.args)?, call)))
        else {
            return Ok(refusal("a worker on another machine cannot run that"));
        };
        let was_heard = || self.store.read(|view| is_heard(view, key, post, note.seq));
        if was_heard()? {
            return Ok(None);
        }
        let task = self.once_handed(key, &call)?;
        let receipt = Receipt {
            post: post.to_owned(),
            seq: note.seq,
            launch: call.launch,
            handed: call.handed,
        };
        let mut command = Command::new(&self.environment.program);
        command
            .args(&call.args)
            .current_dir("/")
            .env("ST_HOME", self.home.root())
            .env("ST_CONFIG", &self.environment.config_file)
            .env("ST_RUN", task.id.run().as_str())
            .env("ST_WORKER", task.id.to_string())
            .env(
                Receipt::VARIABLE,
                serde_json::to_string(&receipt).map_err(st_graph::Error::from)?,
            )
            .stdin(Stdio::null());
        let output = command.output().at("start", &self.environment.program)?;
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
            // The worker may be past hearing of it.
            let told = format!(
                "a command of its own was refused: {}",
                crate::text::headline(&answer.err)
            );
            let is_new = self.store.write(|change| {
                let is_new = hear(change, key, post, note.seq)?;
                is_new
                    .then(|| news::tell(change, &store::load_key(change, key)?, told))
                    .transpose()
            })?;
            return Ok(is_new.map(|()| answer));
        }
        Ok(Some(answer))
    }

    /// An agent can act on a message before the supervisor has recorded that it took it.
    fn once_handed(&self, key: SubjectId, call: &Call) -> Result<Task> {
        loop {
            let task = self.store.task(key)?;
            let life = &task.worker()?.life;
            let is_ahead = match task.stage() {
                Stage::Due => {
                    call.handed > life.handed || (life.resume && life.messages.is_empty())
                }
                Stage::Working => call.handed > life.handed,
                _ => false,
            };
            if !is_ahead || call.launch != life.launch || !self.is_supervisor {
                return Ok(task);
            }
            self.store.bells.ring(crate::bell::Topic::Task(key));
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
