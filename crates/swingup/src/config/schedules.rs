//! Schedules whose `steps` are "auto", which last as long as the run was first meant to.

use swingup_core::Result;
use toml::{Table, Value};

use super::auto::is_auto;
use super::{Config, Section, dotted};

/// The dotted keys of those schedules in an `[agent]` section.
fn whole_run_schedules(agent: &Table) -> Vec<String> {
    let schedule = |(key, value): (String, Value)| {
        let key = key.strip_suffix(".steps").filter(|_| is_auto(&value))?;
        dotted::get(agent, key)?.get("from").map(|_| key.to_owned())
    };
    dotted::flatten("", agent).into_iter().filter_map(schedule).collect()
}

impl Config {
    /// Fits those schedules to the run's length.
    pub(super) fn pin_schedules(mut self) -> Result<Self> {
        self.agent.defaults = self.fitted(&self.agent.defaults, self.run.steps)?;
        if !whole_run_schedules(&self.agent.table).is_empty() {
            let fitted = self.fitted(&self.agent.table, self.run.steps)?;
            self.unfitted_agent = Some(std::mem::replace(&mut self.agent.table, fitted));
        }
        Ok(self)
    }

    /// A `stored` run keeps its schedules when it is lengthened.
    pub(crate) fn keep_schedules_of(&mut self, stored: &Table) -> Result<()> {
        let Some(agent) = &self.unfitted_agent else { return Ok(()) };
        let length =
            |key: &String| dotted::get(stored, &format!("agent.{key}.steps"))?.as_integer();
        let first_length = whole_run_schedules(agent).iter().find_map(length);
        // A sweep has pinned the other settings already.
        if let Some(steps) = first_length.map(i64::unsigned_abs).filter(|&n| n != self.run.steps) {
            self.agent.table = self.fitted(agent, steps)?;
        }
        Ok(())
    }

    /// `agent` for a run of `steps`. In one that counts only episodes, a schedule keeps its first value.
    fn fitted(&self, agent: &Table, steps: u64) -> Result<Table> {
        let keys = whole_run_schedules(agent);
        let mut agent = agent.clone();
        if steps > 0 && !keys.is_empty() {
            agent = (self.algorithm.for_length)(&Section::undeclared(agent), steps)?;
        }
        for key in keys {
            let Some(schedule) = dotted::get_mut(&mut agent, &key) else { continue };
            match (steps, schedule.get("from").cloned()) {
                (0, Some(from)) => *schedule = from,
                (_, Some(_)) => schedule["steps"] = Value::Integer(steps as i64),
                (_, None) => {}
            }
        }
        Ok(agent)
    }
}
