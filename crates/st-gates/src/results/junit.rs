//! JUnit XML, which nearly every runner can write.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{TestResults, TestStatus};

/// A report that a command is about to write: a file, or a folder of `.xml` files.
pub(crate) struct Report {
    path: PathBuf,
    /// What is there already does not count, since anyone may have written it.
    before: BTreeSet<Version>,
}

/// A file, and the time of its last change, which no program can set.
type Version = (PathBuf, i64, i64);

fn versions(path: &Path) -> BTreeSet<Version> {
    let inside = fs::read_dir(path).into_iter().flatten().flatten();
    let inside = inside.map(|it| it.path());
    let files = inside.filter(|it| it.extension() == Some("xml".as_ref()));
    let version = |file: PathBuf| {
        let meta = file.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((file, meta.ctime(), meta.ctime_nsec()))
    };
    files.chain([path.to_owned()]).filter_map(version).collect()
}

impl Report {
    pub(crate) fn expect(path: PathBuf) -> Self {
        let before = versions(&path);
        Self { path, before }
    }

    /// The error says what is wrong with it, to follow its name in a sentence.
    pub(crate) fn read(self) -> Result<TestResults, String> {
        let mut all = None::<TestResults>;
        for (file, ..) in versions(&self.path).difference(&self.before) {
            let results = read_file(file).map_err(|why| format!("is no JUnit XML: {why}"))?;
            all.get_or_insert_default().add(results);
        }
        all.ok_or_else(|| "was not written".to_owned())
    }
}

fn name_of(case: &BytesStart<'_>) -> Result<String, Box<dyn Error>> {
    let mut parts = Vec::new();
    for key in ["classname", "name"] {
        if let Some(attribute) = case.try_get_attribute(key)? {
            parts.push(quick_xml::escape::unescape(&attribute.value)?.into_owned());
        }
    }
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    Ok(parts.join("::"))
}

fn read_file(file: &Path) -> Result<TestResults, Box<dyn Error>> {
    let mut reader = Reader::from_file(file)?;
    reader.config_mut().expand_empty_elements = true;
    let (mut results, mut buffer) = (TestResults::default(), Vec::new());
    let (mut case, mut depth, mut has_suite) = (None, 0_u64, false);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut case) {
                    ("testsuite" | "testsuites", _) => has_suite = true,
                    ("testcase", _) => case = Some((name_of(&tag)?, TestStatus::Passed)),
                    ("failure" | "error", Some((_, status))) => *status = TestStatus::Failed,
                    ("skipped", Some((_, status))) => *status = TestStatus::Skipped,
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                if let Some((name, status)) =
                    case.take_if(|_| tag.local_name().as_ref() == "testcase")
                {
                    results.record(&name, status);
                }
            }
            Event::Eof if depth > 0 => return Err("it ends too early".into()),
            Event::Eof if !has_suite => return Err("it has no <testsuite>".into()),
            Event::Eof => return Ok(results),
            _ => {}
        }
    }
}
