//! Graph predicates: statements about facts and files that are pending until they are true.

mod all;
pub(crate) mod compare;

use std::error::Error;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use crate::kdl::Node;
use crate::{Context, Evidence, Gate, Outcome, Stage, Template, Variables, trace};
pub(crate) use all::All;
use compare::{Comparison, abbreviate, lookup};

/// The largest file that `has` and `lacks` read.
const LARGEST_FILE: u64 = 256 << 20;

type CheckError = Box<dyn Error + Send + Sync>;

#[derive(Debug)]
pub(crate) struct Predicate {
    /// The canonical text, which also names a predicate that stands alone.
    definition: String,
    subject: Template,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Exists,
    Field(Comparison),
    /// `has`, or with `false`, `lacks`.
    Has(bool, Template),
    /// `every`, or with `false`, `not-every`.
    Every(bool, Template, Vec<Comparison>),
}

impl Predicate {
    pub(crate) const NAMES: [&str; 7] = [
        "exists",
        "document",
        "field",
        "has",
        "lacks",
        "every",
        "not-every",
    ];

    pub(crate) fn read(node: Node<'_>) -> Option<Self> {
        let next = |what| node.argument(what).map(|entry| entry.filled_template());
        let has_path = matches!(node.name(), "field" | "every" | "not-every");
        let path = if has_path {
            next("a field's path, then a subject")?
        } else {
            None
        };
        let entry = node.argument("a subject, like \"resource/spec\"")?;
        let subject = entry.filled_template();
        match (subject.as_ref()).and_then(|subject| file_of(&subject.to_string())) {
            Some(Err(why)) => entry.problem(why, "give a path from the workspace down"),
            Some(Ok(_)) if has_path => entry.problem("a file has no fields", "use `has`"),
            _ => {}
        }
        let quoted = |template: &Template| Value::from(template.to_string());
        let (test, rest) = match node.name() {
            "exists" | "document" => (Test::Exists, String::new()),
            "field" => {
                let comparison = Comparison::read(path, node)?;
                let rest = format!(" {comparison}");
                (Test::Field(comparison), rest)
            }
            name @ ("has" | "lacks") => {
                let text = next("the text to look for")??;
                let rest = format!(" {}", quoted(&text));
                (Test::Has(name == "has", text), rest)
            }
            name => {
                let (each, path) = (read_item_tests(node)?, path?);
                let tests = Vec::from_iter(each.iter().map(ToString::to_string));
                let rest = format!(" {} {{ {} }}", quoted(&path), tests.join("; "));
                (Test::Every(name == "every", path, each), rest)
            }
        };
        let subject = subject?;
        Some(Self {
            definition: format!("{} {}{rest}", node.name(), quoted(&subject)),
            subject,
            test,
        })
    }

    async fn evaluate(&self, context: &Context) -> Result<Outcome, CheckError> {
        let variables = context.variables();
        let subject = self.subject.expand(variables)?;
        let file = file_of(&subject).transpose()?;
        let mut files = Vec::from_iter(file.map(|file| context.workspace().join(file)));
        let fields = if files.is_empty() {
            context.facts().get(&subject).await?.map(Value::from)
        } else {
            None
        };
        if fields.is_none() && matches!(self.test, Test::Exists | Test::Has(..)) {
            files.extend(document_files(&subject).map(|it| context.workspace().join(it)));
        }
        let seen = match (
            &fields,
            files.iter().find(|it| it.exists()).or(files.first()),
        ) {
            (Some(fields), _) => Some(self.test_fields(fields, variables)?),
            (None, Some(file)) => self.test_file(file, variables)?,
            (None, None) => None,
        };
        let (holds, found) = seen.unwrap_or_else(|| (false, "it does not exist".to_owned()));
        let claim = self.describe(variables);
        let mut outcome = if holds {
            Outcome::pass(&claim)
        } else if fields.is_some_and(|it| has_ended(&subject, &it)) {
            Outcome::fail(format!("needs {claim}, but {found}"))
        } else {
            Outcome::pending(format!("needs {claim}, but {found}"))
        };
        outcome.files.extend(files);
        let evidence = Evidence::new().with("subject", subject);
        Ok(outcome.with_evidence(evidence.with("predicate", claim).with("found", found)))
    }

    /// Whether it holds, and what was found.
    fn test_fields(
        &self,
        fields: &Value,
        variables: &Variables,
    ) -> Result<(bool, String), CheckError> {
        let at = |path: &str| format!("{path} is {}", abbreviate(lookup(fields, path)));
        Ok(match &self.test {
            Test::Exists => (true, "it exists".to_owned()),
            Test::Field(comparison) => (
                comparison.holds(fields, variables)?,
                at(&comparison.path.expand(variables)?),
            ),
            Test::Has(wanted, text) => match fields["text"].as_str() {
                Some(whole) => search(whole, &text.expand(variables)?, *wanted)?,
                None => (false, "it has no text".to_owned()),
            },
            Test::Every(wanted, path, each) => {
                let path = path.expand(variables)?;
                let Some(Value::Array(items)) = lookup(fields, &path) else {
                    return Ok((false, format!("{}, which is no list", at(&path))));
                };
                let mut matching = 0;
                for item in items {
                    let holds = each.iter().map(|test| test.holds(item, variables));
                    let holds = holds.collect::<Result<Vec<_>, _>>()?;
                    matching += usize::from(!holds.contains(&false));
                }
                let found = format!("{matching} of {} items match", items.len());
                ((matching == items.len()) == *wanted, found)
            }
        })
    }

    fn test_file(
        &self,
        file: &Path,
        variables: &Variables,
    ) -> Result<Option<(bool, String)>, CheckError> {
        let unreadable = |why: &dyn std::fmt::Display| format!("{}: {why}", file.display());
        let metadata = match file.metadata() {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            metadata => metadata.map_err(|why| unreadable(&why))?,
        };
        match &self.test {
            Test::Exists => Ok(Some((true, "it exists".to_owned()))),
            Test::Has(..) if !metadata.is_file() || metadata.len() > LARGEST_FILE => {
                Err(unreadable(&"it is not a file of up to 256 MiB").into())
            }
            Test::Has(wanted, text) => {
                let bytes = std::fs::read(file).map_err(|why| unreadable(&why))?;
                let (whole, ..) = encoding_rs::UTF_8.decode(&bytes);
                Ok(Some(search(&whole, &text.expand(variables)?, *wanted)?))
            }
            _ => Err("a file has no fields".into()),
        }
    }
}

fn read_item_tests(node: Node<'_>) -> Option<Vec<Comparison>> {
    if node.is_leaf() {
        let help = "add { field \"state\" is \"green\" }";
        node.problem(format!("`{}` tests nothing", node.name()), help);
    }
    let read = |test: Node<'_>| {
        let path = test.argument("a field's path")?.filled_template();
        Comparison::read(path, test)
    };
    let tests = Vec::from_iter(node.children(&["field"]).into_iter().map(read));
    tests.into_iter().collect()
}

fn search(whole: &str, text: &str, wanted: bool) -> Result<(bool, String), CheckError> {
    if text.is_empty() {
        return Err("the text to look for is empty".into());
    }
    let has = whole.contains(text) || whole.contains(&text.replace('\n', "\r\n"));
    let found = if has { "it has it" } else { "it lacks it" };
    Ok((has == wanted, found.to_owned()))
}

/// Whether the subject is a command or a run that is over, so that waiting would change nothing.
fn has_ended(subject: &str, fields: &Value) -> bool {
    match (subject.split('/').next(), fields["status"].as_str()) {
        (Some("exec"), Some("exited")) => true,
        (Some("mission-run"), Some(status)) => {
            ["completed", "failed", "cancelled"].contains(&status)
        }
        _ => false,
    }
}

/// Where a subject `doc/PATH` that is no fact may lie in the workspace.
fn document_files(subject: &str) -> impl Iterator<Item = PathBuf> {
    let paths = subject.strip_prefix("doc/").map(|rest| [subject, rest]);
    (paths.into_iter().flatten()).filter_map(|path| file_of(&format!("file/{path}"))?.ok())
}

/// The path in a subject `file/PATH`.
fn file_of(subject: &str) -> Option<Result<PathBuf, String>> {
    let path = Path::new(subject.strip_prefix("file/")?);
    let leaves = |part| !matches!(part, Component::Normal(_) | Component::CurDir);
    Some(if path.components().any(leaves) {
        Err(format!("{subject} lies outside the workspace"))
    } else {
        Ok(path.components().collect())
    })
}

#[async_trait]
impl Gate for Predicate {
    fn name(&self) -> &str {
        &self.definition
    }

    fn stage(&self) -> Stage {
        Stage::Graph
    }

    fn definition(&self) -> String {
        self.definition.clone()
    }

    fn describe(&self, variables: &Variables) -> String {
        let subject = self.subject.show(variables);
        match &self.test {
            Test::Exists => subject,
            Test::Field(comparison) => format!("{subject} where {}", comparison.show(variables)),
            Test::Has(wanted, text) => {
                let with = if *wanted { "with" } else { "without" };
                format!("{subject} {with} the text {:?}", text.show(variables))
            }
            Test::Every(wanted, path, each) => {
                let which = if *wanted { "every" } else { "not every" };
                let tests = Vec::from_iter(each.iter().map(|test| test.show(variables)));
                let (path, tests) = (path.show(variables), tests.join(" and "));
                format!("{subject} where for {which} item of {path}, {tests}")
            }
        }
    }

    async fn check(&self, context: &Context) -> Outcome {
        let outcome = self.evaluate(context).await;
        let outcome =
            outcome.unwrap_or_else(|why| Outcome::fail(format!("could not check: {why}")));
        trace::checked(self, context, outcome)
    }
}
