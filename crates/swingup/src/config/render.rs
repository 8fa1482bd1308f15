//! Writing settings as TOML, each under its documentation.

use swingup_core::settings::{Field, key};
use toml::{Table, Value};

/// Writes the values of a section and then its own sections, each under its documentation.
pub(super) fn render(section: &str, fields: &[Field], table: &Table, text: &mut String) {
    let field = |name: &str| fields.iter().find(|field| field.name == name);
    let comment = |name: &str| -> String {
        field(name)
            .iter()
            .flat_map(|field| field.doc.lines())
            .map(|line| format!("#{line}\n"))
            .collect()
    };
    let mut sections = String::new();
    for (name, value) in table {
        match (value, field(name)) {
            (Value::Table(inner), Some(Field { fields, .. }))
                if !fields.is_empty() || inner.is_empty() =>
            {
                sections += &format!("\n{}[{}]\n", comment(name), key(section, name));
                render(&key(section, name), fields, inner, &mut sections);
            }
            _ => *text += &format!("{}{}\n", comment(name), line(name, value)),
        }
    }
    *text += &sections;
}

/// `name = value`, with the name in quotes if TOML needs them.
fn line(name: &str, value: &Value) -> String {
    let braced = Value::from(Table::from_iter([(name.to_owned(), value.clone())])).to_string();
    braced[1..braced.len() - 1].trim().to_owned()
}
