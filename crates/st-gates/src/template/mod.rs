//! Text with `${NAME}` in it.

mod quoting;

use std::fmt;
use std::str::FromStr;

use crate::Variables;
use quoting::Quoting;

/// Text in which `${NAME}` stands for a variable, and `$${` for a literal `${`.
///
/// ```
/// use st_gates::{Template, Variables};
///
/// let template: Template = "grep ${input.word} notes".parse()?;
/// let variables = Variables::new().with("input.word", "$(date)");
/// assert_eq!(template.expand(&variables)?, "grep $(date) notes");
/// assert_eq!(template.script(&variables)?, r#"grep "${ST_INPUT_WORD}" notes"#);
/// # Ok::<(), st_gates::TemplateError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Variable(String),
}

/// Why a [`Template`] cannot be read or expanded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    /// A `${` has no `}`.
    #[error("a `${{` is never closed")]
    Unclosed,
    /// The variable of this name has no value.
    #[error("the variable `{0}` has no value")]
    Unset(String),
    /// The variable of this name stands where a shell expands nothing.
    #[error("`{0}` cannot expand in a here-document whose delimiter is quoted")]
    Unreachable(String),
}

impl Template {
    /// Text with no variables, whatever it holds.
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    /// The variables that it uses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    /// The text with each variable's value. A value is never expanded again.
    pub fn expand(&self, variables: &Variables) -> Result<String, TemplateError> {
        match self.names().find(|name| variables.get(name).is_none()) {
            Some(name) => Err(TemplateError::Unset(name.to_owned())),
            None => Ok(self.show(variables)),
        }
    }

    /// As [`expand`](Self::expand), but a variable with no value stays as it is written.
    pub fn show(&self, variables: &Variables) -> String {
        let show = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Variable(name) => variables
                .get(name)
                .map_or_else(|| format!("${{{name}}}"), String::from),
        };
        self.0.iter().map(show).collect()
    }

    /// The text as a shell script that holds no value, but takes each from [`Variables::env`] as
    /// one word, inside quotes or out.
    pub fn script(&self, variables: &Variables) -> Result<String, TemplateError> {
        self.expand(variables)?;
        let (mut script, mut quoting) = (String::new(), Quoting::default());
        for part in &self.0 {
            match part {
                Part::Text(text) => {
                    quoting.read(text);
                    script += text;
                }
                Part::Variable(name) => {
                    let reference = quoting.reference(&Variables::env_name(name));
                    script += &reference.ok_or_else(|| TemplateError::Unreachable(name.clone()))?;
                }
            }
        }
        Ok(script)
    }
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(mut rest: &str) -> Result<Self, TemplateError> {
        let (mut parts, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or(TemplateError::Unclosed)?;
            parts.push(Part::Text(std::mem::take(&mut text)));
            parts.push(Part::Variable(name.to_owned()));
            rest = after;
        }
        parts.push(Part::Text(text + rest));
        Ok(Self(parts))
    }
}

/// The form that parses back to the same template.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(&text.replace("${", "$${")),
            Part::Variable(name) => write!(f, "${{{name}}}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each prints the value on a line.
    const USES: [&str; 7] = [
        r"printf '%s\n' ${v.x}",
        r#"printf '%s\n' "${v.x}" # it's "#,
        r"printf '%s\n' '${v.x}'",
        r#"printf '%s\n' "$(printf %s ${v.x})""#,
        r#": \" $((1 << (2))); (printf '%s\n' '${v.x}')"#,
        "cat <<E\n${v.x}\nE",
        ": <<'E'\n'\nE\nprintf '%s\\n' ${v.x}",
    ];

    proptest::proptest! {
        #[test]
        fn its_text_reads_back_as_itself(text in r"[${}aé'\x22\\`()<#\n ]{0,24}") {
            if let Ok(template) = text.parse::<Template>() {
                assert_eq!(template.to_string().parse(), Ok(template.clone()));
                let variables = template.names().fold(Variables::new(), |all, name| all.with(name, "VALUE"));
                assert!(!template.script(&variables).unwrap_or_default().contains("VALUE"));
            }
        }

        #[test]
        fn a_real_shell_gets_each_value_whole(
            value in r"[a *$'\x22\\`;\n]{0,8}b",
            lines in proptest::collection::vec(proptest::sample::select(&USES[..]), 1..5),
        ) {
            let variables = Variables::new().with("v.x", &value);
            let script = lines.join("\n").parse::<Template>().unwrap().script(&variables).unwrap();
            let output = std::process::Command::new("sh").args(["-c", &script]).envs(variables.env()).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{value}\n").repeat(lines.len()), "{script}");
        }
    }
}
