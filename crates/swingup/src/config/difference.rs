//! Telling whether stored settings are those of the same run.

use swingup_core::Result;
use toml::{Table, Value};

use super::{Config, text};

/// The settings and sections that may change when a run is resumed.
const FREE: [&str; 6] = ["steps", "episodes", "init", "eval", "log", "checkpoint"];

impl Config {
    /// Describes the first setting of an `earlier` run that these change. With `may_extend`, its
    /// length and how it is watched do not count.
    pub(crate) fn difference(&self, earlier: &Table, may_extend: bool) -> Result<Option<String>> {
        let is_free =
            |key: &str| may_extend && FREE.contains(&key.split('.').next().unwrap_or(key));
        let (earlier, wanted) = (text::flatten("", earlier), text::flatten("", &self.to_table()?));
        for (key, value) in earlier.iter().filter(|(key, _)| !is_free(key)) {
            match value_of(key, &wanted) {
                Some(other) if other == value => {}
                Some(other) => return Ok(Some(format!("`{key}` is {value}, not {other}"))),
                None => return Ok(Some(format!("`{key}` is {value}"))),
            }
        }
        // A declared setting that the earlier run lacks is one of a later release. But where an
        // environment declares none, its options are only those that were asked for.
        if !self.env.own.fields.is_empty() {
            return Ok(None);
        }
        let mut options = text::flatten("env", &self.env.own.table).into_iter();
        let added = options.find(|(key, _)| value_of(key, &earlier).is_none());
        Ok(added.map(|(key, value)| format!("`{key}` is unset, not {value}")))
    }
}

fn value_of<'a>(key: &str, settings: &'a [(String, Value)]) -> Option<&'a Value> {
    settings.iter().find(|(other, _)| other == key).map(|(_, value)| value)
}
