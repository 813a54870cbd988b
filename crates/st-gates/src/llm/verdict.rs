//! What counts as a verdict. Only structure does: no text is ever searched for a word.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Function, Reply};

pub(super) const NAME: &str = "verdict";

/// What the judge is told after a reply that was meant as a verdict and is none.
pub(super) const REMINDER: &str = "That is no verdict. Call `verdict`, with no other call beside \
    it, and give it `verdict` (\"pass\" or \"fail\") and a short `reason`.";

pub(super) fn function() -> Function {
    Function {
        name: NAME,
        description: "Gives your verdict and ends the review. Call it once, and alone.".into(),
        schema: json!({
            "type": "object",
            "properties": {
                "reason": {"type": "string", "description": "Why, in a few sentences. If the work fails, what to mend and where."},
                "verdict": {"type": "string", "enum": ["pass", "fail"]},
            },
            "required": ["reason", "verdict"],
        }),
    }
}

pub(super) struct ModelVerdict {
    pub(super) passed: bool,
    pub(super) reason: String,
}

#[derive(Deserialize)]
struct RawVerdict {
    verdict: String,
    reason: String,
}

impl ModelVerdict {
    /// The verdict of a whole reply that is one call of [`function`]. Some servers cannot make
    /// calls, so a reply that is that call's input and nothing else counts too.
    pub(super) fn of(reply: &Reply) -> Option<Self> {
        let raw: RawVerdict = match reply.calls.as_slice() {
            _ if reply.cut_short => return None,
            [call] if call.name == NAME && matches!(call.input, Value::Object(_)) => {
                RawVerdict::deserialize(&call.input).ok()?
            }
            [] => serde_json::from_str(bare_object(&reply.text)?).ok()?,
            _ => return None,
        };
        let passed = match raw.verdict.to_ascii_lowercase().as_str() {
            "pass" => true,
            "fail" => false,
            _ => return None,
        };
        let reason = raw.reason.trim().to_owned();
        (!reason.is_empty()).then_some(Self { passed, reason })
    }
}

/// The text without the code fence that models like to put around JSON.
fn bare_object(text: &str) -> Option<&str> {
    let text = text.trim().trim_matches('`');
    let text = text.strip_prefix("json").unwrap_or(text).trim();
    text.starts_with('{').then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_words_around_a_verdict_make_a_pass(before in "[a-z{}\"`: \n]{0,12}", after in "[a-z{}\"`: \n]{0,12}") {
            let text = format!(r#"{before}{{"verdict": "pass", "reason": "Fine."}}{after}"#);
            let is_bare = |side: &str| side.replace("json", "").trim_matches(['`', ' ', '\n']).is_empty();
            let reply = Reply { text, ..Reply::default() };
            assert!(ModelVerdict::of(&reply).is_none() || (is_bare(&before) && is_bare(&after)));
        }
    }
}
