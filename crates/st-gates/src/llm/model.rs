//! The boundary between judging and talking to a model. The gate runs every tool and keeps the
//! budget, so those rules are the same whatever stands behind these traits.

use std::fmt::Debug;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

/// The models that gates may name.
pub trait Models: Debug + Send + Sync {
    /// Opens a conversation with the model that a gate calls `model`. Nothing is sent yet.
    fn open(&self, model: &str, role: &Role) -> Result<Box<dyn Conversation>, Error>;

    /// Keys, which are kept from the judge's commands and redacted from evidence.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// One judge's exchange with a model, which remembers what was said.
#[async_trait]
pub trait Conversation: Send {
    /// Sends the next message. `allowance` is what is left of the budget, in tokens.
    ///
    /// After [`Error::Outage`] the same message is sent again. Dropping the future stops the model.
    async fn send(&mut self, message: &Message, allowance: u64) -> Result<Reply, Error>;
}

/// What holds for a whole conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Role {
    /// The system prompt.
    pub instructions: String,
    /// The functions that the model may call, `verdict` among them.
    pub functions: Vec<Function>,
}

/// A tool as a model is told of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// The name to call it by.
    pub name: &'static str,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

/// What the gate says to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// Words, after a reply with no calls or to begin with.
    Text(String),
    /// The output of each call of the last reply, in order.
    Results(Vec<String>),
}

/// What the model answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Its words.
    pub text: String,
    /// The functions that it calls.
    pub calls: Vec<Call>,
    /// Tokens that it read for this reply, cached ones too. With 0 the gate estimates them.
    pub input_tokens: u64,
    /// Tokens that it wrote, reasoning too. With 0 the gate estimates them.
    pub output_tokens: u64,
    /// Whether it was stopped in mid-answer. Such a reply is never a verdict.
    pub cut_short: bool,
    /// What it cost, in millionths of a US dollar, if the model's side says so.
    pub cost: Option<u64>,
}

impl Reply {
    /// A reply of words alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// A reply that calls one function.
    pub fn call(name: impl Into<String>, input: Value) -> Self {
        Self {
            calls: vec![Call::new(name, input)],
            ..Self::default()
        }
    }

    /// Sets the tokens that it read and wrote.
    #[must_use]
    pub fn with_tokens(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..self
        }
    }
}

/// A call of a [`Function`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The function's name.
    pub name: String,
    /// Its input, which may not fit the schema.
    pub input: Value,
}

impl Call {
    /// A call of the function `name`.
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Self {
            name: name.into(),
            input,
        }
    }
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It cannot be reached just now. The gate tries again until its time is up.
    #[error("{cause}")]
    Outage {
        /// What went wrong.
        cause: String,
        /// How long the server asks to be left alone.
        retry_after: Option<Duration>,
    },
    /// Trying again would not help, as with a wrong key or an unknown model.
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    /// An [`Error::Outage`] with no advice on how long to wait.
    pub fn outage(cause: impl Into<String>) -> Self {
        Self::Outage {
            cause: cause.into(),
            retry_after: None,
        }
    }
}
