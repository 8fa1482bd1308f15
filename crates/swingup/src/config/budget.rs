//! The budgets of evaluation, which give way to what a user has asked for.

use toml::Table;

use super::{Config, dotted};

impl Config {
    /// Whether the user has set `key`, and not just left it in a file of complete settings.
    pub(crate) fn is_chosen(&self, key: &str) -> bool {
        self.given.iter().any(|given| given.chooses(key))
    }

    /// Removes each budget that would take away from a number of episodes or evaluations that the
    /// user has chosen, unless they have chosen the budget too.
    pub(crate) fn lift_budgets(mut self) -> Self {
        let lifts = |budget, keys: &[&str]| {
            !self.is_chosen(budget) && keys.iter().any(|key| self.is_chosen(key))
        };
        let periodic = lifts("eval.budget", &["eval.every", "eval.episodes"]);
        let last = lifts("eval.final_budget", &["eval.final_episodes"]);
        self.remove_budgets([periodic, last]);
        self
    }

    /// A `stored` run from before there were budgets goes on without, so that the command which
    /// started it continues it.
    pub(crate) fn keep_budgets_of(&mut self, stored: &Table) {
        let is_new = |key| dotted::get(stored, key).is_none() && !self.is_chosen(key);
        self.remove_budgets(["eval.budget", "eval.final_budget"].map(is_new));
    }

    fn remove_budgets(&mut self, [periodic, last]: [bool; 2]) {
        if periodic {
            self.run.eval.budget = f64::INFINITY;
        }
        if last {
            self.run.eval.final_budget = f64::INFINITY;
        }
    }
}
