//! Products: subjects that the work has promised to make.

use std::collections::BTreeMap;
use std::error::Error;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::kdl::Node;
use crate::predicate::compare::{Operand, abbreviate, lookup, loosely_equal};
use crate::{Context, Evidence, Fields, Gate, Outcome, Stage, Template, Variables, trace};

/// Pending until the work has set each of the subject's fields. Its evidence has the `subject`,
/// the fields that are `expected`, and those that were `found`.
#[derive(Debug)]
pub(crate) struct Product {
    name: String,
    subject: Template,
    fields: BTreeMap<String, Operand>,
}

impl Product {
    /// Reads `KIND "NAME" { FIELD VALUE … }`.
    pub(crate) fn read(node: Node<'_>) -> Option<Self> {
        if node.name() == "file" {
            let help = "use a gate: gate \"NAME\" { exists \"file/PATH\" }";
            node.reject("a file is no product", help);
            return None;
        }
        let name = node.argument("a name, like \"discounts/spec\"");
        let name = name.and_then(|name| name.filled_template());
        let mut fields = BTreeMap::new();
        for field in node.all_children() {
            let value = field
                .argument("the value to expect")
                .and_then(Operand::read);
            if value.is_some_and(|value| fields.insert(field.name().to_owned(), value).is_some()) {
                field.problem(format!("`{}` is given twice", field.name()), "keep one");
            }
        }
        let name = format!("{}/{}", Template::literal(node.name()), name?);
        Some(Self {
            subject: name.parse().ok()?,
            name,
            fields,
        })
    }

    async fn evaluate(&self, context: &Context) -> Result<Outcome, Box<dyn Error + Send + Sync>> {
        let subject = self.subject.expand(context.variables())?;
        let mut expected = Fields::new();
        for (path, value) in &self.fields {
            expected.insert(path.clone(), value.expand(context.variables())?);
        }
        let produced = Value::from(context.facts().produced(&subject).await?);
        let existing = Value::from(context.facts().get(&subject).await?);
        let mismatch = |(path, wanted): (&String, &Value)| match lookup(&produced, path) {
            Some(found) if loosely_equal(found, wanted) => None,
            None if lookup(&existing, path).is_some() => Some(format!(
                "{path} is left over from before, and must be set to {wanted}"
            )),
            found => Some(format!(
                "{path} is {}, and must be {wanted}",
                abbreviate(found)
            )),
        };
        let mismatches = Vec::from_iter(expected.iter().filter_map(mismatch)).join("; ");
        let outcome = match (&produced, mismatches.as_str()) {
            (Value::Null, _) => {
                let claim = self.describe(context.variables());
                let state = if existing.is_null() {
                    "does not exist"
                } else {
                    "is left over from before"
                };
                Outcome::pending(format!("needs {claim}, but it {state}"))
            }
            (_, "") => Outcome::pass(format!("{subject} was produced")),
            _ => Outcome::pending(format!("in {subject}, {mismatches}")),
        };
        let found = expected.keys().filter_map(|path| {
            let found = lookup(&produced, path)?;
            Some((path.clone(), found.clone()))
        });
        let evidence = Evidence::new()
            .with("subject", subject)
            .with(
                "found",
                produced.is_object().then(|| Fields::from_iter(found)),
            )
            .with("expected", expected);
        Ok(outcome.with_evidence(evidence))
    }
}

#[async_trait]
impl Gate for Product {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Product
    }

    fn definition(&self) -> String {
        let fields = self.fields.iter();
        let fields = Vec::from_iter(fields.map(|(path, value)| (path, value.to_string())));
        json!({"fields": fields, "produces": self.name}).to_string()
    }

    fn describe(&self, variables: &Variables) -> String {
        let subject = self.subject.show(variables);
        let field = |(path, value): (_, &Operand)| format!("{path} {}", value.show(variables));
        match Vec::from_iter(self.fields.iter().map(field)).join(" and ") {
            fields if fields.is_empty() => subject,
            fields => format!("{subject} with {fields}"),
        }
    }

    fn promise(&self, variables: &Variables) -> Option<(String, Fields)> {
        let field = |(path, value): (&String, &Operand)| (path.clone(), value.show(variables));
        let fields = self.fields.iter().map(field).collect();
        Some((self.subject.show(variables), fields))
    }

    async fn check(&self, context: &Context) -> Outcome {
        let outcome = self.evaluate(context).await;
        let outcome =
            outcome.unwrap_or_else(|why| Outcome::fail(format!("could not check: {why}")));
        trace::checked(self, context, outcome)
    }
}
