//! `st fact set`.

use crate::commands::prelude::*;
use serde_json::Value;

/// Set fields of a subject, and make it if it is new
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st fact set resource/spec state=published pages:=12")]
pub(crate) struct Args {
    /// KIND/NAME, like resource/spec
    subject: String,
    /// K=V sets text, K:=JSON any JSON value
    #[arg(value_name = "K=V", value_parser = field)]
    fields: Vec<(String, Value)>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let fact = project.set_fact(&args.subject, args.fields.into_iter().collect())?;
    ui.done(&fact, format_args!("set {}", fact.subject))?;
    Ok(Exit::Success)
}

fn field(pair: &str) -> Result<(String, Value), String> {
    let (key, value) = pair.split_once('=').ok_or("write K=V or K:=JSON")?;
    let not_json = |error| format!("what follows := is not JSON: {error}");
    match key.strip_suffix(':') {
        _ if matches!(key, "" | ":") => Err("the field has no name".to_owned()),
        Some(key) => Ok((
            key.to_owned(),
            serde_json::from_str(value).map_err(not_json)?,
        )),
        None => Ok((key.to_owned(), value.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_value_is_text_unless_it_is_given_as_json(key in "[a-z.é]{1,4}", value in "[a1=:\" ]{0,6}") {
            let expected = Ok((key.clone(), Value::from(&*value)));
            assert_eq!(field(&format!("{key}={value}")), expected);
            assert_eq!(field(&format!("{key}:={}", Value::from(value))), expected);
        }
    }
}
