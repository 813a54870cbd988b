//! The values of a KDL text: strings of every form, numbers and keywords.

use serde_json::{Number, Value};

use super::syntax::{Parsed, Parser, SyntaxError, is_newline, is_space};

fn is_word(c: char) -> bool {
    !is_space(c) && !is_newline(c) && !"\\/(){}[];\"=".contains(c)
}

impl Parser<'_> {
    pub(super) fn value(&mut self) -> Parsed<Value> {
        let start = self.at;
        let unprefixed = self.rest().strip_prefix('r').unwrap_or(self.rest());
        if unprefixed.trim_start_matches('#').starts_with('"') {
            return self.string().map(Value::String);
        } else if self.peek() == Some('(') {
            let help = "remove the annotation, or put the text in quotes";
            return Err(self.error("type annotations are not supported", help));
        }
        let word = self.eat_while(is_word);
        let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
        let error = |message: &str, help| SyntaxError(start..self.at, message.to_owned(), help);
        match word {
            "" => Err(self.error("a name or a value belongs here", "put text in quotes")),
            "true" | "#true" => Ok(true.into()),
            "false" | "#false" => Ok(false.into()),
            "null" | "#null" => Ok(Value::Null),
            _ if word.starts_with('#') => Err(error(
                "this is not #true, #false or #null",
                "put text in quotes; a comment starts with `//`",
            )),
            _ if word.starts_with(['\'', '“', '”', '‘']) => Err(error(
                "this is not a quote that KDL knows",
                "put text in straight double quotes",
            )),
            _ if unsigned.starts_with(|c: char| c.is_ascii_digit()) => number(word, unsigned)
                .map(Value::Number)
                .ok_or_else(|| error("this is not a number", "put text in quotes, like \"10m\"")),
            _ => Ok(word.into()),
        }
    }

    fn string(&mut self) -> Parsed<String> {
        let start = self.at;
        let old_raw = self.eat("r");
        let hashes = self.eat_while(|c| c == '#');
        let raw = old_raw || !hashes.is_empty();
        let quotes = if !old_raw && self.rest().starts_with("\"\"\"") {
            "\"\"\""
        } else {
            "\""
        };
        self.eat(quotes);
        let opening = start..self.at;
        let error = |message: &str, help| SyntaxError(opening.clone(), message.to_owned(), help);
        let unclosed = || error("this string is never closed", "add the closing quote");
        let (close, mut body) = (format!("{quotes}{hashes}"), String::new());
        while !self.eat(&close) {
            // Escapes are resolved after the indentation is gone, except those of whitespace.
            if !raw && self.eat("\\") {
                if self.eat_while(|c| is_space(c) || is_newline(c)).is_empty() {
                    body.extend(['\\', self.next().ok_or_else(unclosed)?]);
                }
            } else if self.eat_newline() {
                body.push('\n');
            } else {
                body.push(self.next().ok_or_else(unclosed)?);
            }
        }
        if quotes.len() > 1 {
            let help =
                "give each `\"\"\"` a line of its own, and indent no line less than the last";
            body = dedent(&body).ok_or_else(|| error("this string is laid out wrongly", help))?;
        } else if body.contains('\n') && self.peek().is_some_and(is_word) {
            // KDL 1 lets a string span lines, but this one ended where the next was meant to start.
            return Err(unclosed());
        }
        if raw {
            return Ok(body);
        }
        unescape(&body).map_err(|escape| {
            let help = "write `\\\\` for a backslash, or use a raw string: #\"…\"#";
            SyntaxError(start..self.at, format!("`{escape}` is no escape"), help)
        })
    }
}

fn number(word: &str, unsigned: &str) -> Option<Number> {
    let digits = unsigned.replace('_', "");
    let sign = if word.starts_with('-') { "-" } else { "" };
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, digits.as_str()),
    };
    let signed = format!("{sign}{digits}");
    match i128::from_str_radix(&signed, radix) {
        Ok(whole) => Number::from_i128(whole),
        Err(_) if radix == 10 => Number::from_f64(signed.parse().ok()?),
        Err(_) => None,
    }
}

/// The lines between the first and the last, without the last one's indentation.
fn dedent(body: &str) -> Option<String> {
    // KDL forbids spaces after the opening quotes, but nobody can see them and they mean nothing.
    let body = body.trim_start_matches(is_space);
    let mut lines = Vec::from_iter(body.strip_prefix('\n')?.split('\n'));
    let is_blank = |line: &str| line.chars().all(is_space);
    let indent = lines.pop().filter(|last| is_blank(last))?;
    let lines = lines.iter().map(|line| {
        if is_blank(line) {
            Some("")
        } else {
            line.strip_prefix(indent)
        }
    });
    Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
}

/// The error is the escape that KDL does not have.
fn unescape(body: &str) -> Result<String, String> {
    let (mut text, mut rest) = (String::with_capacity(body.len()), body);
    while let Some((before, after)) = rest.split_once('\\') {
        text += before;
        let mut chars = after.chars();
        let escape = chars.next().unwrap_or(' ');
        rest = chars.as_str();
        let mut code = || {
            let (hex, after) = rest.strip_prefix('{')?.split_once('}')?;
            rest = after;
            char::from_u32(u32::from_str_radix(hex, 16).ok()?)
        };
        let meant = match escape {
            '"' | '\\' | '/' => Some(escape),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            's' => Some(' '),
            'u' => code(),
            _ => None,
        };
        text.push(meant.ok_or_else(|| format!("\\{escape}"))?);
    }
    Ok(text + rest)
}
