//! What tells two runs with the same settings apart: their environment's code and their first policy.
//!
//! Where it cannot be known that those are the same, runs count as different, unless the user gives
//! them one `name`.

use std::any::TypeId;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};
use swingup_nn::Policy;

use crate::Config;
use crate::config::Header;
use crate::policy_file::policy_path;

/// Starts the fingerprints that differ only if the environments do.
const CODE: &str = "code ";

/// Where a Rust environment comes from.
#[derive(Clone, Copy)]
pub(crate) enum EnvSource {
    /// Swingup itself, so that its settings say all about it.
    BuiltIn,
    /// A function that captures nothing, and so does the same throughout one build of a program.
    Function(TypeId),
    /// A closure, whose captured values cannot be seen.
    Closure,
}

impl EnvSource {
    pub(crate) fn of<F: 'static>(_make_env: &F) -> Self {
        if size_of::<F>() == 0 { Self::Function(TypeId::of::<F>()) } else { Self::Closure }
    }

    pub(crate) fn fingerprint(self) -> String {
        match self {
            Self::BuiltIn => String::new(),
            Self::Function(id) => program_fingerprint(&format!("{id:?}")),
            Self::Closure => unique_fingerprint(),
        }
    }
}

/// What a run depends on beside its settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The fingerprint of the environment, or "" if the settings say all about it.
    env: String,
    /// The checksums of the files that `init` and `demonstrations` name, if there are any.
    init: String,
}

/// How a user has asked to go on with a folder's run.
#[derive(Clone, Copy)]
pub(crate) enum Intent {
    /// By the command that starts a run, which says nothing about what the folder holds.
    Train,
    /// By `resume`, which says that the run is theirs. It may also change the run's length, its
    /// name, and how it is watched.
    Resume { gives_name: bool },
}

impl Identity {
    /// `env` and `eval_env` are the environments' fingerprints.
    pub(crate) fn new(config: &Config, env: String, eval_env: Option<String>) -> Self {
        let mut parts: Vec<_> =
            [env].into_iter().chain(eval_env).filter(|x| !x.is_empty()).collect();
        // Together they tell only as much as the weaker.
        parts.sort_by_key(|part| part.starts_with(CODE));
        let env = parts.join(" and ");
        let Header { init, demonstrations, .. } = &config.header;
        let files = [init, demonstrations].into_iter().filter(|name| !name.is_empty());
        let checksums = files.filter_map(|name| file_checksum(&policy_path(name.as_ref())).ok());
        Self { env, init: checksums.map(|checksum| format!("{checksum:08x}")).collect() }
    }

    /// The identity that the run of `config` goes on with in place of an `earlier` run with the same
    /// settings, or why it may not. A run of version 1 has no identity.
    pub(crate) fn continuing(
        &self,
        earlier: Option<&Self>,
        config: &Config,
        intent: Intent,
        has_checkpoint: bool,
    ) -> Result<Self, String> {
        let (is_resume, is_named) = match intent {
            Intent::Train => (false, !config.run.name.is_empty()),
            Intent::Resume { gives_name } => (true, gives_name),
        };
        let was = match earlier {
            None if is_resume => return Ok(self.clone()),
            _ => earlier.cloned().unwrap_or_default(),
        };
        // Once there is a checkpoint, `resume` has no use for the first policy.
        if !(self.init.is_empty() || self.init == was.init || (is_resume && has_checkpoint)) {
            let start = match (&*config.header.init, &*config.header.demonstrations) {
                (init, "") => format!("another policy than {init} is"),
                ("", steps) => format!("other demonstrations than {steps} holds"),
                (init, steps) => format!("other files than {init} and {steps} are"),
            };
            return Err(format!("it holds a run that began with {start} now"));
        }
        if is_named {
            return Ok(Self { env: self.env.clone(), ..was });
        }
        match self.env.starts_with(CODE) && was.env.starts_with(CODE) {
            _ if self.env == was.env => Ok(was),
            true => {
                Err("it holds a run on another environment, or on this one before an edit (if \
                         it is the same task, `resume` the run with a `name`)"
                    .into())
            }
            false if is_resume => Ok(was),
            false => {
                Err("it holds a run whose environment cannot be compared with this one (if it \
                          is the same, use `resume`, or give runs a `name` from their start)"
                    .into())
            }
        }
    }
}

/// The fingerprint of a host's environment, from its [`digest`](swingup_core::BatchEnv::fingerprint).
/// Without one, only an environment that `is_compiled_in` to this program can be recognised.
pub(crate) fn foreign_fingerprint(digest: Option<String>, is_compiled_in: bool) -> String {
    match digest {
        Some(digest) => format!("{CODE}{digest}"),
        None if is_compiled_in => program_fingerprint(""),
        None => unique_fingerprint(),
    }
}

/// Stands in for the file name of a first policy, so that runs from different ones differ.
pub(crate) fn describe_policy(policy: &Policy) -> String {
    let mut checksum = crc32fast::Hasher::new();
    for parts in policy.ensembles().flatten() {
        let weights = parts.critics.iter().chain([&parts.actor]).flat_map(|network| network.iter());
        weights.for_each(|weight| checksum.update(&weight.to_le_bytes()));
        checksum.update(format!("{:?} {}", parts.encoder, parts.reward_scale).as_bytes());
    }
    format!("a policy in memory, with checksum {:08x}", checksum.finalize())
}

pub(crate) fn file_checksum(path: &Path) -> io::Result<u32> {
    Ok(crc32fast::hash(&fs::read(path)?))
}

/// Equal for one `function` in one build of the running program.
fn program_fingerprint(function: &str) -> String {
    let Ok(program) = env::current_exe().and_then(|path| file_checksum(&path)) else {
        return unique_fingerprint();
    };
    format!("program {program:08x}{:08x}", crc32fast::hash(function.as_bytes()))
}

/// Equal to no other.
fn unique_fingerprint() -> String {
    format!("unknown {:016x}", RandomState::new().hash_one(()))
}
