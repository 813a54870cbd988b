//! The gate that asks a person.

use std::error::Error;
use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use crate::kdl::Node;
use crate::{Context, Evidence, Gate, Outcome, Stage, Template, Variables, trace};

/// Puts the questions of gates to people, and brings back their answers.
#[async_trait]
pub trait People: Debug + Send + Sync {
    /// The answer, if there is one yet for the work as it is. Otherwise it makes sure that the
    /// question reaches its reviewer, and does not wait. The same question comes with every check.
    async fn ask(&self, question: &Question) -> io::Result<Option<Answer>>;
}

/// What a [`Human`] gate wants to know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Question {
    /// The gate's name.
    pub gate: String,
    /// The gate's [`definition`](Gate::definition).
    pub definition: String,
    /// Whose answer counts.
    pub reviewer: String,
    /// The question.
    pub text: String,
    /// The subjects to look at.
    pub review: Vec<String>,
    /// Whether a rejection is to send the work back for another attempt.
    pub feedback: bool,
}

/// What a person decided.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Yes or no.
    pub approved: bool,
    /// Who said so.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
}

impl Answer {
    /// An answer of the person `by`.
    pub fn new(approved: bool, by: impl Into<String>, reason: Option<String>) -> Self {
        Self {
            approved,
            by: by.into(),
            reason,
        }
    }
}

/// A gate that is pending until its reviewer has answered, through [`Context::with_people`].
///
/// Its evidence has the `reviewer`, the `question`, what to `review`, whether a rejection is
/// `feedback`, and then the `answer` (`approved` or `rejected`) and its `reason`.
#[derive(Clone, Debug)]
pub struct Human {
    name: String,
    reviewer: Template,
    question: Template,
    review: Vec<Template>,
    feedback: bool,
}

impl Human {
    /// A gate that puts `question` to `reviewer`.
    pub fn new(name: impl Into<String>, reviewer: &str, question: &str) -> Self {
        Self {
            name: name.into(),
            reviewer: Template::literal(reviewer),
            question: Template::literal(question),
            review: Vec::new(),
            feedback: false,
        }
    }

    pub(crate) fn read(name: &str, gate: Node<'_>) -> Option<Self> {
        let mode = gate.property("mode");
        let mode = mode.and_then(|mode| mode.one_of(&["approve", "feedback"]));
        let text = |node: Node<'_>| node.argument("text in quotes")?.filled_template();
        let question = gate.child("question").and_then(text);
        let review = gate.children(&["review"]).into_iter().filter_map(text);
        let review = review.collect();
        let entry = gate.required_child("reviewer", "\"person/NAME\"")?;
        let entry = entry.argument("\"person/NAME\"")?;
        let (reviewer, written) = (entry.filled_template()?, entry.text()?);
        if !is_person(written) && !written.starts_with("${") {
            let name = written.rsplit('/').find(|part| !part.is_empty());
            let help = format!("write \"person/{}\"", name.unwrap_or("NAME"));
            entry.problem("a reviewer is a person", help);
        }
        Some(Self {
            name: name.to_owned(),
            reviewer,
            question: question.or_else(|| name.parse().ok())?,
            review,
            feedback: mode == Some("feedback"),
        })
    }

    async fn evaluate(&self, context: &Context) -> Result<Outcome, Box<dyn Error + Send + Sync>> {
        let expand = |text: &Template| text.expand(context.variables());
        let question = Question {
            gate: self.name.clone(),
            definition: self.definition(),
            reviewer: expand(&self.reviewer)?,
            text: expand(&self.question)?,
            review: self.review.iter().map(expand).collect::<Result<_, _>>()?,
            feedback: self.feedback,
        };
        let reviewer = &question.reviewer;
        if !is_person(reviewer) {
            return Err(format!("the reviewer {reviewer:?} is not person/NAME").into());
        }
        let answer = match context.service::<Arc<dyn People>>() {
            Some(people) => people.ask(&question).await?,
            None => None,
        };
        let review = (!question.review.is_empty()).then(|| question.review.clone());
        let evidence = Evidence::new()
            .with("reviewer", reviewer.as_str())
            .with("question", question.text.as_str())
            .with("review", review)
            .with("feedback", self.feedback);
        let Some(answer) = answer.filter(|answer| answer.by == *reviewer) else {
            let reason = format!("{reviewer} has not answered: {}", question.text);
            return Ok(Outcome::pending(reason).with_evidence(evidence));
        };
        let why = answer.reason.as_ref().map(|reason| format!(": {reason}"));
        let why = why.unwrap_or_default();
        let (outcome, word) = if answer.approved {
            (
                Outcome::pass(format!("{reviewer} approved{why}")),
                "approved",
            )
        } else {
            (
                Outcome::fail(format!("{reviewer} rejected it{why}")),
                "rejected",
            )
        };
        Ok(outcome.with_evidence(evidence.with("answer", word).with("reason", answer.reason)))
    }
}

fn is_person(subject: &str) -> bool {
    let name = subject.strip_prefix("person/");
    name.is_some_and(|name| !name.trim().is_empty())
}

#[async_trait]
impl Gate for Human {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Person
    }

    fn definition(&self) -> String {
        // The keys are sorted, so the text is the same with serde_json's `preserve_order`.
        let definition = json!({
            "feedback": self.feedback,
            "question": self.question.to_string(),
            "review": Vec::from_iter(self.review.iter().map(ToString::to_string)),
            "reviewer": self.reviewer.to_string(),
        });
        definition.to_string()
    }

    fn describe(&self, variables: &Variables) -> String {
        let (reviewer, question) = (self.reviewer.show(variables), self.question.show(variables));
        format!("{reviewer} approves when asked: {question}")
    }

    async fn check(&self, context: &Context) -> Outcome {
        let outcome = self.evaluate(context).await;
        let outcome = outcome.unwrap_or_else(|why| Outcome::fail(format!("could not ask: {why}")));
        trace::checked(self, context, outcome)
    }
}
