//! Telling whether stored settings are those of the same run.

use swingup_core::Result;
use toml::{Table, Value};

use super::auto::is_auto;
use super::{Config, Section, dotted};

/// The settings and sections that may change when a run is resumed.
const FREE: [&str; 8] =
    ["name", "steps", "episodes", "init", "demonstrations", "eval", "log", "checkpoint"];

impl Config {
    /// Describes the first setting of an `earlier` run that these change. With `may_extend`, its
    /// length and how it is watched do not count.
    ///
    /// Until [`pin_auto`](Self::pin_auto), "auto" here may stand for whatever that run has.
    pub(crate) fn difference(&self, earlier: &Table, may_extend: bool) -> Result<Option<String>> {
        let Section { table: wanted, defaults, .. } = self.whole()?;
        let counts = |(key, _): &(String, Value)| {
            let is_free = may_extend && FREE.contains(&key.split('.').next().unwrap_or(key));
            !is_free && (self.is_pinned || !dotted::get(&wanted, key).is_some_and(is_auto))
        };
        let [earlier, wanted] = [&self.migrated(earlier)?, &wanted].map(|settings| {
            Vec::from_iter(dotted::flatten("", settings).into_iter().filter(counts))
        });

        let changed = earlier.iter().find_map(|(key, was)| match value_of(key, &wanted) {
            Some(value) if is_same(was, value) => None,
            Some(value) => Some(format!("`{key}` is {was}, not {value}")),
            None => Some(format!("`{key}` is {was}")),
        });
        // A setting that the earlier run lacks, and that no migration gives it, had its default.
        let mut lacking = wanted.iter().filter(|(key, _)| value_of(key, &earlier).is_none());
        let added = lacking.find_map(|(key, value)| match dotted::get(&defaults, key) {
            Some(default) if is_same(default, value) => None,
            Some(default) => Some(format!("`{key}` is {default}, not {value}")),
            None => Some(format!("`{key}` is unset, not {value}")),
        });
        Ok(changed.or(added))
    }
}

fn value_of<'a>(key: &str, settings: &'a [(String, Value)]) -> Option<&'a Value> {
    settings.iter().find(|(other, _)| other == key).map(|(_, value)| value)
}

/// Unlike `==`, this finds `nan` to be the same as `nan`.
fn is_same(first: &Value, second: &Value) -> bool {
    first == second || first.to_string() == second.to_string()
}
