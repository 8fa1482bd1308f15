//! The values of nested tables, under dotted keys such as `agent.replay.capacity`.

use swingup_core::settings::key;
use toml::{Table, Value};

/// The most levels of sections, tables and lists around a value.
pub(super) const MAX_DEPTH: usize = 32;

/// The table that sets one dotted `key`.
pub fn assignment(key: &str, value: Value) -> Table {
    let words: Vec<_> = key.splitn(MAX_DEPTH, '.').collect();
    let entry = |word: &str, value| Table::from_iter([(word.trim().to_owned(), value)]);
    entry(words[0], words[1..].iter().rfold(value, |value, word| entry(word, value).into()))
}

/// The value under a dotted `key`.
pub(crate) fn get<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    let mut words = key.split('.');
    let top = table.get(words.next()?)?;
    words.try_fold(top, |section, word| section.get(word))
}

/// The same, to be changed.
pub(crate) fn get_mut<'a>(table: &'a mut Table, key: &str) -> Option<&'a mut Value> {
    let mut words = key.split('.');
    let top = table.get_mut(words.next()?)?;
    words.try_fold(top, |section, word| section.as_table_mut()?.get_mut(word))
}

/// Every value of a table, under its dotted key.
pub(crate) fn flatten(section: &str, table: &Table) -> Vec<(String, Value)> {
    let entry = |(name, value): (&String, &Value)| match value {
        Value::Table(inner) => flatten(&key(section, name), inner),
        value => vec![(key(section, name), value.clone())],
    };
    table.iter().flat_map(entry).collect()
}
