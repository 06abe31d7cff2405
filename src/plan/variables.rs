//! `${NAME}` in job files. A value is only ever data: it cannot end its string, or add a key.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::Value;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// The value of each `${NAME}` in a job file or a changes file.
pub type Variables = BTreeMap<String, String>;

/// Where each word, sign and string of some TOML is, with what a string holds.
pub fn tokens(text: &str) -> impl Iterator<Item = (Range<usize>, Option<String>)> {
    let tokens = Source::new(text)
        .lex()
        .filter(|it| !matches!(it.kind(), TokenKind::Comment | TokenKind::Whitespace));
    tokens.map(|token| {
        let span = token.span().start()..token.span().end();
        let is_string = token.kind().encoding().is_some();
        let value = is_string.then(|| text[span.clone()].parse::<Value>().ok()).flatten();
        (span, value.and_then(|value| value.as_str().map(String::from)))
    })
}

/// The error is where a name without a value is, and that name. A string that `is_literal` needs none.
pub fn fill(
    text: &str,
    variables: &Variables,
    is_literal: impl Fn(&str) -> bool,
) -> Result<String, (usize, String)> {
    let mut filled = String::new();
    let mut copied = 0;
    let mut before = [""; 2];
    for (span, string) in tokens(text) {
        let is_sql = before == ["where", "="];
        before = [before[1], &text[span.clone()]];
        let (end, value) = match (string, name_at(&text[span.start..])) {
            (Some(string), _) if string.contains("${") => {
                match expand(&string, variables, is_sql) {
                    Err(_) if is_literal(&string) => continue,
                    expanded => (
                        span.end,
                        Value::String(expanded.map_err(|name| (span.start, name.into()))?),
                    ),
                }
            }
            (None, Some(name)) => {
                let value = variables.get(name).ok_or((span.start, name.into()))?;
                let scalar = value.parse().ok().filter(|it| {
                    matches!(it, Value::Integer(_) | Value::Float(_) | Value::Boolean(_))
                });
                (
                    span.start + name.len() + "${}".len(),
                    scalar.unwrap_or(Value::String(value.clone())),
                )
            }
            _ => continue,
        };
        filled += &text[std::mem::replace(&mut copied, end)..span.start];
        filled += &value.to_string();
    }
    Ok(filled + &text[copied..])
}

/// `$${` stands for `${`. In SQL's quotes, those of a value are doubled.
fn expand<'a>(mut string: &'a str, variables: &Variables, is_sql: bool) -> Result<String, &'a str> {
    let mut expanded = String::new();
    while let Some(at) = string.find("${") {
        let is_escaped = string[..at].ends_with('$');
        expanded += &string[..at - usize::from(is_escaped)];
        let name = name_at(&string[at..]).filter(|_| !is_escaped);
        match name.map(|name| variables.get(name).ok_or(name)).transpose()? {
            Some(value) if is_sql && expanded.matches('\'').count() % 2 == 1 => {
                expanded += &value.replace('\'', "''")
            }
            Some(value) => expanded += value,
            None => expanded += "${",
        }
        string = &string[at + name.map_or("${".len(), |name| name.len() + "${}".len())..];
    }
    Ok(expanded + string)
}

/// That of the variable which `text` starts with.
fn name_at(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let (name, after) =
        rest.split_at(rest.find(|it: char| !(it.is_alphanumeric() || "_-".contains(it)))?);
    (!name.is_empty() && after.starts_with('}')).then_some(name)
}
