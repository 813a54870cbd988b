//! Giving a new pod an `st` of this version: the image's own, or else a copy of this program.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::kubectl::{Failure, patiently};
use super::{JobRecord, Pod};
use crate::model::{IoContext, Result, cut};
use crate::remote::wire::{PROTOCOL, VERSION};
use crate::services::MACHINE_COMMAND;

/// Each line that it prints is a word for [`Pod::put_st`]. After `send`, it reads the program.
const SCRIPT: &str = r#"own=$1 command=$2 protocol=$3 version=$4 size=$5
is_ours() { [ "$("$1" "$command" "$protocol" version </dev/null)" = "$version" ]; }
command -v git >/dev/null || exec echo no-git
mkdir -p /st/bin /st/home /st/data/guests || exec echo read-only
if own=$(command -v "$own") && is_ours "$own" 2>/dev/null; then
  ln -sf "$own" /st/bin/st && echo linked
  exit
fi
echo send
head -c "$size" >/st/bin/new && [ "$(wc -c </st/bin/new)" -eq "$size" ] && chmod +x /st/bin/new || exit
is_ours /st/bin/new || exec echo cannot-run
mv /st/bin/new /st/bin/st && echo copied"#;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    Image,
    Copy,
}

impl Pod {
    pub(super) fn put_st(&self, record: &JobRecord, pod: &str) -> Result<Source> {
        let size = self.our_st.metadata().at("read", &self.our_st)?.len();
        // No other system's program could run there.
        let size = if cfg!(target_os = "linux") { size } else { 0 };
        let (word, said) = match patiently(|| self.run_script(record, pod, size)) {
            Ok(answer) => answer,
            Err(Failure::Refused(why)) if why.contains("(Forbidden)") => {
                return Err(self.refused(why));
            }
            Err(failure) => {
                let said = failure.to_string();
                let failed = || self.refused(format!("st could not be put in its image: {said}"));
                return Err(self.exec_failure(record, pod, &said).unwrap_or_else(failed));
            }
        };
        let image = &self.cluster.image;
        Err(self.refused(match &*word {
            "linked" => return Ok(Source::Image),
            "copied" => return Ok(Source::Copy),
            "no-git" => format!("the image {image} has no git"),
            "read-only" => format!("its user cannot write in /st: {said}"),
            _ => {
                let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
                let said = if said.is_empty() { said } else { format!(" ({said})") };
                format!("the image {image} has no st {VERSION}, and this one, for {os} on {arch}, cannot run there{said}; add st to the image")
            }
        }))
    }

    /// Gives the script's last word, and its errors.
    fn run_script(
        &self,
        record: &JobRecord,
        pod: &str,
        size: u64,
    ) -> Result<(String, String), Failure> {
        let run = || {
            let errors = tempfile::NamedTempFile::new()?;
            let mut command = record.kubectl().exec(pod, SCRIPT, false);
            command.args([
                &self.images_st,
                MACHINE_COMMAND,
                PROTOCOL,
                VERSION,
                &size.to_string(),
            ]);
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(errors.reopen()?)
                .spawn()?;
            let (mut input, output) = (child.stdin.take(), child.stdout.take());
            let mut last = None;
            for word in output
                .into_iter()
                .flat_map(|it| BufReader::new(it).lines().map_while(Result::ok))
            {
                match input.as_mut().filter(|_| word == "send") {
                    // If this fails, the script's silence says so.
                    Some(input) if size > 0 => {
                        drop(File::open(&self.our_st).and_then(|mut it| io::copy(&mut it, input)))
                    }
                    Some(_) => {}
                    None => last = Some(word),
                }
                input = None;
            }
            child.wait()?;
            Ok((last, std::fs::read(errors.path())?))
        };
        match run().map_err(Failure::not_run)? {
            (Some(word), said) => Ok((
                word,
                cut(
                    String::from_utf8_lossy(&said)
                        .lines()
                        .next()
                        .unwrap_or_default(),
                    300,
                ),
            )),
            (None, said) => Err(Failure::of(&said)),
        }
    }
}
