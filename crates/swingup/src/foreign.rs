//! The environments of a host, such as Python, in the registry.

use std::path::PathBuf;

use swingup_core::Result;
use swingup_runner::EnvFactory;
use toml::Table;

use crate::Registry;
use crate::config::EnvConfig;

impl Registry {
    /// Asks `find` about each environment that is not registered here, with its name and the rest
    /// of its `[env]` section. A name with a colon counts as code, which only a user may ask for.
    pub fn foreign_envs(
        mut self,
        find: impl Fn(&str, &Table) -> Result<Option<EnvFactory>> + Send + Sync + 'static,
    ) -> Self {
        self.host.find = Some(Box::new(find));
        self
    }

    /// Names the file that holds this code, if that is not the program. Sweeps tell builds apart
    /// by it.
    pub fn loaded_from(mut self, library: PathBuf) -> Self {
        self.host.library = Some(library);
        self
    }

    /// The size of `env`, if it is a host's vector environment.
    pub(crate) fn fixed_copies(&self, env: &EnvConfig) -> Result<Option<usize>> {
        let probe = self.foreign_factory(env)?.map(|envs| envs(1)).transpose()?;
        Ok(probe.filter(|probe| probe.has_fixed_copies()).map(|probe| probe.copies()))
    }

    /// Whether its user needs Python's advice. A Rust program's own foreign environments have no
    /// library.
    pub(crate) fn is_in_python(&self, env: &EnvConfig) -> bool {
        env.is_foreign && self.host.library.is_some()
    }
}
