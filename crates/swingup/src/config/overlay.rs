//! Laying a user's values over typed settings.

use serde::Serialize;
use swingup_core::settings::{Allowed, Field, Setting, key};
use swingup_core::{Error, Result};
use toml::{Table, Value};

use super::dotted::assignment;

/// Says what an unknown key may have been meant to be.
pub(crate) type Hint<'a> = &'a dyn Fn(&str) -> String;

/// The [`Hint`] for layers that can hold no unknown key.
pub(crate) fn no_hint(_: &str) -> String {
    String::new()
}

/// Keys match in any letter case, and with hyphens for underscores.
pub(crate) fn tidy_key(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

/// Removes the entry that is called `name` in any spelling.
pub(crate) fn take(table: &mut Table, name: &str) -> Option<Value> {
    let key = table.keys().find(|key| tidy_key(key) == name)?.clone();
    table.remove(&key)
}

/// Removes a section, which may be absent.
pub(crate) fn take_section(table: &mut Table, name: &str) -> Result<Table> {
    match take(table, name) {
        None => Ok(Table::new()),
        Some(Value::Table(section)) => Ok(section),
        Some(other) => {
            Err(Error::setting(name, format!("is a section of settings, and cannot be {other}")))
        }
    }
}

/// Goes by way of text, so that an `f32` of 0.9 does not widen to 0.8999999761581421.
pub(crate) fn to_table(settings: &impl Serialize) -> Result<Table> {
    let mut text = String::new();
    let written = settings.serialize(toml::ser::ValueSerializer::new(&mut text));
    written.map_err(|error| Error::Invalid(error.to_string()))?;
    let table = text.parse::<Value>().and_then(Value::try_into);
    table.map_err(|error| Error::Invalid(error.to_string()))
}

/// `base` with the values of each layer in turn, checked. `section` starts every key in a message.
pub(crate) fn overlay<T: Setting>(
    base: &T,
    layers: &[Table],
    section: &str,
    hint: Hint,
) -> Result<T> {
    let (mut table, mut settings) = (to_table(base)?, base.clone());
    for layer in layers {
        let mut values = Vec::new();
        find_values(&T::fields(), layer, &[], section, hint, &mut values)?;
        for (path, value) in values {
            // One value at a time, so that a refusal can name its key. It is tried as written, then
            // tidied, and then as a part of the old value.
            let old = place(&mut table, &path).clone();
            let readings = [value.clone(), tidy(value.clone()), tidy(merge(old, value.clone()))];
            let mut refusal = String::new();
            let accepted = readings.into_iter().find_map(|reading| {
                *place(&mut table, &path) = reading;
                let typed: Result<T, toml::de::Error> = table.clone().try_into();
                typed.inspect_err(|error| refusal = explain(error.message())).ok()
            });
            let name = key(section, &path.join("."));
            settings = accepted
                .ok_or_else(|| Error::setting(name, format!("cannot be {value}: {refusal}")))?;
        }
    }
    settings.check(section, Allowed::ANY)?;
    Ok(settings)
}

/// The words of a dotted key.
type Path = Vec<&'static str>;

/// Adds each value of `table` to `found` under its declared path, or refuses an unknown key.
fn find_values(
    fields: &[Field],
    table: &Table,
    path: &[&'static str],
    section: &str,
    hint: Hint,
    found: &mut Vec<(Path, Value)>,
) -> Result<()> {
    for (name, value) in table {
        // A Python dict may have dotted keys at any depth.
        if name.contains('.') {
            find_values(fields, &assignment(name, value.clone()), path, section, hint, found)?;
            continue;
        }
        let full_name = key(section, name);
        let Some(field) = fields.iter().find(|field| field.name == tidy_key(name)) else {
            // Of a misspelt section, its first key says best what was meant.
            let inner = value.as_table().and_then(|inner| inner.keys().next());
            let full_name = inner.map_or(full_name.clone(), |inner| key(&full_name, inner));
            return Err(Error::setting(
                &full_name,
                format!("is not a setting{}", hint(&full_name)),
            ));
        };
        let path = [path, &[field.name]].concat();
        match value {
            _ if found.iter().any(|(other, _)| *other == path) => {
                return Err(Error::setting(full_name, "is set twice"));
            }
            _ if field.fields.is_empty() => found.push((path, value.clone())),
            Value::Table(inner) => {
                find_values(&field.fields, inner, &path, &full_name, hint, found)?
            }
            _ => {
                let keys: Vec<_> =
                    field.fields.iter().map(|field| key(&full_name, field.name)).collect();
                return Err(Error::setting(
                    full_name,
                    format!("is a section; set one of {}", keys.join(", ")),
                ));
            }
        }
    }
    Ok(())
}

/// The value at `path`.
fn place<'a>(table: &'a mut Table, path: &[&str]) -> &'a mut Value {
    let top = table.entry(path[0]).or_insert(Value::Boolean(false));
    // The path comes from the fields of the very settings that the table was made from.
    path[1..].iter().fold(top, |section, name| &mut section[*name])
}

/// A value as its writer meant it: `1e6` for a whole number, and words in any letter case.
fn tidy(value: Value) -> Value {
    match value {
        Value::Float(x) if x.fract() == 0.0 && x.abs() < 9e15 => Value::Integer(x as i64),
        Value::String(word) => {
            let word = word.to_lowercase().replace('_', "-");
            word.parse().map_or(word.into(), Value::Boolean)
        }
        Value::Array(items) => Value::Array(items.into_iter().map(tidy).collect()),
        Value::Table(table) => Value::Table(
            table.into_iter().map(|(key, value)| (tidy_key(&key), tidy(value))).collect(),
        ),
        other => other,
    }
}

/// Lays `new` over `old` key by key, so that one part of a compound value, such as a schedule's
/// `steps`, can be set alone.
fn merge(old: Value, new: Value) -> Value {
    match (old, new) {
        (Value::Table(old), Value::Table(new)) => merge_tables(old, new).into(),
        (_, new) => new,
    }
}

/// The same for two tables.
pub(crate) fn merge_tables(mut old: Table, new: Table) -> Table {
    for (key, new) in new {
        let value = match old.get(&key) {
            Some(was) => merge(was.clone(), new),
            None => new,
        };
        old.insert(key, value);
    }
    old
}

/// The table that has each value under its dotted key.
pub(crate) fn unflatten(values: impl IntoIterator<Item = (String, Value)>) -> Table {
    let layers = values.into_iter().map(|(key, value)| assignment(&key, value));
    layers.fold(Table::new(), merge_tables)
}

/// serde's complaint, in the user's terms instead of Rust's.
fn explain(message: &str) -> String {
    let expected = message.split_once("expected ").map_or(message, |(_, expected)| expected);
    let wanted = match expected {
        "u32" | "u64" | "usize" => "a whole number that is not negative",
        "f32" | "f64" => "a number",
        "a sequence" => "a list in square brackets",
        "a boolean" => "true or false",
        "string only" | "string or table" => "one of the words that `swingup config` lists",
        other => other,
    };
    format!("it takes {wanted}")
}
