//! Reading settings as people write them: as a TOML file, or as `KEY=VALUE`.

use std::mem::take;
use std::path::Path;

use swingup_core::{Error, Result, files, limits};
use toml::{Table, Value};
use toml_parser::lexer::TokenKind;

use super::dotted::{MAX_DEPTH, assignment};

/// Reads a settings file.
pub(crate) fn read(path: &Path) -> Result<Table> {
    parse(&files::read(path, limits::SETTINGS_BYTES)?).map_err(Error::in_file(path))
}

/// Parses a document, whose byte-order mark says what encoding it has.
pub(crate) fn parse(bytes: &[u8]) -> Result<Table> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    check_depth(&text)?;
    text.parse()
        .map_err(|error: toml::de::Error| Error::Invalid(error.to_string().trim_end().into()))
}

/// Refuses nesting that would overflow the stack, which the parser's own limits do not prevent.
fn check_depth(text: &str) -> Result<()> {
    // The depth inside each open bracket, and the dots of the key being read.
    let (mut open, mut dots, mut quoted_dots) = (Vec::new(), 0, 0);
    for token in toml_parser::Source::new(text).lex() {
        let outer = open.last().copied().unwrap_or(0);
        match token.kind() {
            TokenKind::Dot => dots += 1,
            // In a `[grid]`, a quoted key stands for a dotted one.
            TokenKind::BasicString | TokenKind::LiteralString => {
                quoted_dots = text[token.span().start()..token.span().end()].matches('.').count();
            }
            TokenKind::Equals => dots += take(&mut quoted_dots),
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                open.push(outer + take(&mut dots) + 1);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => _ = open.pop(),
            TokenKind::Comma | TokenKind::Newline => (dots, quoted_dots) = (0, 0),
            _ => {}
        }
        if outer + dots > MAX_DEPTH {
            let problem = format!("a setting is nested past the limit of {MAX_DEPTH} levels");
            return Err(Error::Invalid(problem));
        }
    }
    Ok(())
}

/// Parses `KEY=VALUE`. What is not a TOML value is a string, so words need no quotes.
pub(crate) fn parse_assignment(text: &str) -> Result<Table> {
    check_depth(text)?;
    let (key, value) = text.split_once('=').ok_or_else(|| {
        Error::Invalid(format!("`{text}` should be KEY=VALUE, such as agent.gamma=0.9"))
    })?;
    // A shell takes the quotes off words, in a list too.
    let items = value.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let value = match (parse_value(value), items) {
        (Value::String(_), Some(items)) => {
            items.split(',').map(parse_value).collect::<Vec<_>>().into()
        }
        (value, _) => value,
    };
    Ok(assignment(key, value))
}

/// Reads a value as TOML, but with numbers and truth values also as Python writes them.
pub(crate) fn parse_value(text: &str) -> Value {
    let text = text.trim();
    let toml = text.parse().or_else(|_| with_zeros(text).parse()).ok();
    let flag = || text.to_lowercase().parse().ok().map(Value::Boolean);
    toml.or_else(flag).unwrap_or_else(|| text.into())
}

/// Adds the zeros that TOML insists on, outside quotes: `.9` becomes `0.9`, and `1.e3` `1.0e3`.
fn with_zeros(text: &str) -> String {
    let (mut padded, mut quote) = (String::new(), None);
    for (index, letter) in text.char_indices() {
        let is_point = letter == '.' && quote.is_none();
        let follows_digit = padded.ends_with(|before: char| before.is_ascii_digit());
        let rest = &text[index + letter.len_utf8()..];
        match (is_point, follows_digit, rest.starts_with(|after: char| after.is_ascii_digit())) {
            (true, false, true) => padded += "0.",
            (true, true, false) => padded += ".0",
            _ => padded.push(letter),
        }
        quote = match (quote, letter) {
            (None, '"' | '\'') => Some(letter),
            _ => quote.filter(|&opening| opening != letter),
        };
    }
    padded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_truth_values_are_read_as_people_type_them() {
        for (typed, toml) in [
            (".9", "0.9"),
            ("-.5", "-0.5"),
            ("5.", "5.0"),
            ("1.e-3", "1e-3"),
            ("False", "false"),
            ("[.1, 2., 'a .5']", "[0.1, 2.0, 'a .5']"),
            ("[.5, word]", "[0.5, 'word']"),
            ("{from=.9,to=.1,steps=10}", "{ from = 0.9, to = 0.1, steps = 10 }"),
            ("./run.1", "'./run.1'"),
            ("1.2.3", "'1.2.3'"),
            (".", "'.'"),
        ] {
            let read = parse_assignment(&format!("x={typed}")).unwrap();
            assert_eq!(read["x"], toml.parse().unwrap(), "{typed}");
        }
    }
}
