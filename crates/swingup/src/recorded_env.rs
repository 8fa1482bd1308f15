//! The environment to evaluate or play in: the one that a policy records, with a user's changes.

use swingup_core::{Error, Result};
use swingup_nn::Policy;
use swingup_runner::EnvFactory;
use toml::{Table, Value};

use crate::Registry;
use crate::config::overlay::take;
use crate::config::{EnvConfig, stored, text};

impl Registry {
    /// The environment of these `[env]` sections, and the time limit that replaces its own. They
    /// are laid over the settings that `policy` was trained with, if one is given.
    pub fn environment(
        &self,
        policy: Option<&Policy>,
        changes: Vec<Table>,
    ) -> Result<(EnvFactory, Option<u32>)> {
        let env = self.env_config(policy, changes)?;
        Ok((self.env_factory(&env)?, env.header.max_steps.given()))
    }

    pub(crate) fn env_config(
        &self,
        policy: Option<&Policy>,
        changes: Vec<Table>,
    ) -> Result<EnvConfig> {
        match policy {
            Some(policy) => self.recorded_env(policy, changes),
            None => EnvConfig::resolve(self, changes),
        }
    }

    /// The environment that `policy` was trained on, with `changes` to its settings.
    pub(crate) fn recorded_env(&self, policy: &Policy, changes: Vec<Table>) -> Result<EnvConfig> {
        let mut recorded = text::parse(policy.origin().env.as_bytes())?;
        let implied = recorded.remove("notes").map(|notes| stored::options_implied_by(&notes));
        let name = take(&mut recorded, "name");
        // Anyone may have written a policy file.
        if let Some(code) = name.as_ref().and_then(Value::as_str).filter(|name| name.contains(':'))
            && self.host.find.is_some()
            && !changes.iter().any(|change| change.contains_key("name"))
        {
            return Err(Error::Invalid(format!(
                "the policy's environment is `{code}`, and a policy file may not run code; if you \
                 trust it, give that name yourself, as `env` or with `--set env.name=`"
            )));
        }
        recorded.extend(name.map(|name| ("name".to_owned(), name)));
        let layers = [vec![recorded], changes].concat();
        // A built-in environment that takes the place of Python's has no such options.
        let with_implied = implied.into_iter().chain(layers.clone()).collect();
        EnvConfig::resolve(self, with_implied).or_else(|_| EnvConfig::resolve(self, layers))
    }
}
