//! The complete settings that a run has stored, and applying [`migration`] to older ones.

use swingup_core::{Error, Result};
use swingup_runner::migration::{self, NOTES_FORMAT, PYTHON_OPTIONS, Reset};
use toml::{Table, Value};

use super::overlay::{merge_tables, take};
use super::{Config, dotted, text};

/// The key of the file's version. Version 1 has none.
pub(super) const VERSION_KEY: &str = "format";

/// Keys that every complete file has, and that nobody writes all of by hand.
const SIGNS_OF_COMPLETENESS: [&str; 7] = [
    "algorithm",
    "preset",
    "init",
    "episodes",
    "eval.best",
    "checkpoint.snapshot_every",
    "log.every",
];

/// The first lines of a complete file.
pub(super) fn version_line() -> String {
    format!("# The version of this file's format.\n{VERSION_KEY} = {}\n", migration::VERSION)
}

/// Removes the version from `layer`, and refuses one that this build cannot read.
pub(crate) fn take_version(layer: &mut Table) -> Result<()> {
    match take(layer, VERSION_KEY) {
        None => Ok(()),
        Some(Value::Integer(version)) => migration::check_version(version),
        Some(other) => Err(Error::setting(
            VERSION_KEY,
            format!("is the file's version, and cannot be {other}"),
        )),
    }
}

/// How many of the first layers make up a complete file, and that file. A host such as Python
/// passes a file as one layer for each key.
pub(crate) fn leading_settings(layers: &[Table]) -> (usize, Option<Table>) {
    let mut merged = Table::new();
    for (index, layer) in layers.iter().enumerate() {
        merged = merge_tables(merged, layer.clone());
        if SIGNS_OF_COMPLETENESS.iter().all(|key| dotted::get(&merged, key).is_some()) {
            return (index + 1, Some(merged));
        }
    }
    (0, None)
}

/// The `[env]` options that the `notes` in an older policy stand for.
pub(crate) fn options_implied_by(notes: &Value) -> Table {
    let is_version_1 = notes.as_str().is_some_and(|notes| !notes.contains(NOTES_FORMAT));
    if is_version_1 { python_options() } else { Table::new() }
}

fn python_options() -> Table {
    PYTHON_OPTIONS.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// Says which of a user's own values the migration replaces.
pub(crate) fn warn_of_resets(stored: &Table) {
    for Reset { key, default, off, .. } in resets(stored) {
        if dotted::get(stored, key).is_some_and(|value| *value != text::parse_value(default)) {
            tracing::warn!(
                "`{key}` had no effect when these settings were written, so it is {off}"
            );
        }
    }
}

fn is_version_1(stored: &Table) -> bool {
    stored.get(VERSION_KEY).is_none_or(|version| version.as_integer() == Some(1))
}

/// The settings in `stored` that its version ignored.
fn resets(stored: &Table) -> impl Iterator<Item = &'static Reset> {
    migration::RESET_SETTINGS.iter().filter(
        |Reset { key, ignored_while: (other, words), .. }| {
            let word = dotted::get(stored, other).and_then(Value::as_str);
            is_version_1(stored)
                && dotted::get(stored, key).is_some()
                && word.is_some_and(|word| words.contains(&word))
        },
    )
}

/// The lists in `stored`, with the settings that their items have gained.
fn completed_lists(stored: &Table) -> impl Iterator<Item = Table> {
    migration::ADDED_ITEM_SETTINGS.iter().filter_map(|&(list, key, value)| {
        let mut items = dotted::get(stored, list)?.as_array()?.clone();
        for item in items.iter_mut().filter_map(Value::as_table_mut) {
            item.entry(key).or_insert(text::parse_value(value));
        }
        Some(dotted::assignment(list, items.into()))
    })
}

impl Config {
    /// The layer that makes `stored`, a run of this algorithm and environment, mean what it meant
    /// to the version that wrote it.
    pub(crate) fn migration(&self, stored: &Table) -> Result<Table> {
        if !is_version_1(stored) {
            return Ok(Table::new());
        }
        let today = self.whole()?.table;
        let is_new = |key| dotted::get(&today, key).is_some() && dotted::get(stored, key).is_none();
        let values = (migration::ADDED_SETTINGS.iter().copied().filter(|(key, _)| is_new(key)))
            .chain(resets(stored).map(|reset| (reset.key, reset.off)));
        let layers = values.map(|(key, value)| dotted::assignment(key, text::parse_value(value)));
        let python =
            self.env.is_foreign.then(|| dotted::assignment("env", python_options().into()));
        Ok(layers.chain(completed_lists(stored)).chain(python).fold(Table::new(), merge_tables))
    }

    /// `stored`, as today's version would have written it.
    pub(super) fn migrated(&self, stored: &Table) -> Result<Table> {
        let mut migrated = merge_tables(stored.clone(), self.migration(stored)?);
        take_version(&mut migrated)?;
        Ok(migrated)
    }
}
