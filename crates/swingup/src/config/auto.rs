//! Storing what "auto" came to, so that a run stays as it is if a later version chooses otherwise.

use swingup_core::{Auto, EnvSpec, Result};
use swingup_nn::{NetworkSettings, Precision};
use swingup_runner::Session;
use toml::{Table, Value};

use super::overlay::{merge_tables, no_hint, overlay, take_section, to_table, unflatten};
use super::{Config, dotted};

pub(super) fn is_auto(value: &Value) -> bool {
    value.as_str() == Some("auto")
}

impl Config {
    /// Replaces each "auto" that `session` has settled for good by its value.
    ///
    /// One stays "auto" if it has no effect, if a game's agents differ in it, or if the `stored`
    /// settings of the run being continued give it no value, since its checkpoint must match them.
    pub(crate) fn pin_auto(&mut self, session: &Session, stored: Option<&Table>) -> Result<()> {
        let agents = session.spec().players().map(|agent| self.resolved(session, &agent.spec));
        let (agents, asked) = (agents.collect::<Result<Vec<_>>>()?, self.whole()?.table);
        let ineffective = self.ineffective_settings(session, true)?;
        let can_pin = |(key, value): &(String, Value)| {
            dotted::get(&asked, key).is_some_and(is_auto)
                && stored
                    .is_none_or(|stored| dotted::get(stored, key).is_some_and(|was| !is_auto(was)))
                && !ineffective.iter().any(|setting| setting.covers(key))
                && agents.iter().all(|agent| dotted::get(agent, key) == Some(value))
        };
        let values = agents.iter().take(1).flat_map(|agent| dotted::flatten("", agent));
        let mut pinned = unflatten(values.filter(can_pin));

        let agent = take_section(&mut pinned, "agent")?;
        self.agent.table = merge_tables(self.agent.table.clone(), agent);
        self.run = overlay(&self.run, &[pinned], "", &no_hint)?;
        self.is_pinned = true;
        Ok(())
    }

    /// A `stored` run keeps its overlap and its precision, whatever "auto" comes to today.
    pub(crate) fn keep_choices_of(&mut self, stored: &Table) -> Result<()> {
        if self.run.overlap == Auto::Auto && !stored.contains_key("overlap") {
            let implied = self.migration(stored)?.get("overlap").and_then(Value::as_bool);
            self.run.overlap = implied.map_or(Auto::Auto, Auto::Given);
        }
        if self.run.network.precision == Precision::Auto {
            let was = dotted::get(&self.migrated(stored)?, "network.precision").cloned();
            let was = was.and_then(|was| was.try_into().ok());
            self.run.network.precision = was.unwrap_or(Precision::Auto);
        }
        Ok(())
    }

    /// The settings that can say "auto", as they are for an agent with the spaces of `spec`.
    fn resolved(&self, session: &Session, spec: &EnvSpec) -> Result<Table> {
        let network = self.run.network.resolved(&spec.observations);
        let network = NetworkSettings { precision: session.precision(), ..network };
        let values = [
            ("batches", Value::Integer(session.batches() as i64)),
            ("overlap", session.overlaps().into()),
            ("network", to_table(&network)?.into()),
            ("agent", (self.algorithm.resolved)(&self.agent, spec)?.into()),
        ];
        Ok(values.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
}
