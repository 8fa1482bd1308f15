//! Every way in which the runs that earlier versions stored differ from today's.
//!
//! A change to stored state or to the settings gets a line here, so that those runs still open
//! and go on as they began. A policy file describes itself, and is read by `swingup_nn` alone.

use swingup_core::BlockChange::{self, Added, Renamed};
use swingup_core::{Error, Result};

/// The version of the checkpoints and of the `config.toml` that this build writes.
pub const VERSION: u32 = 2;

/// How the blocks of a checkpoint have changed since version 1. Where a new block is computed
/// from old ones, the type that owns it does so, guided by `Archive::lacks`.
const VERSION_1_BLOCKS: &[BlockChange] = &[
    Added("tally.longest_episode"),
    Added("evaluation"),
    Added("scaler.absolute_deviations"),
    Added("scaler.lows"),
    Added("scaler.highs"),
    Added("scaler.absences"),
    Added("scaler.largest_reward_squares"),
    Added("scaler.outlier_step"),
    Added("normalizer.clip"),
    Added("experience.statuses"),
    Added("experience.joins"),
    Added("experience.log_probs"),
    Added("envs.attendance"),
    Added("memory.statuses"),
    Added("memory.log_probs"),
    Added("recent.absences"),
    Renamed { from: "experience.shares", to: "experience.rewards" },
];

/// The settings that version 1 lacks, each with the TOML value that gives its behaviour. A line
/// applies to the algorithms and environments that have that setting today.
pub const ADDED_SETTINGS: &[(&str, &str)] = &[
    ("overlap", "false"),
    ("eval.budget", "inf"),
    ("eval.final_budget", "inf"),
    ("agent.value_weight", "0.5"),
    ("agent.share_parameters", "false"),
    ("env.scripted", "[]"),
    ("env.landmark_neighbors", "0"),
    ("env.agent_neighbors", "0"),
    ("self_play.pool", "8"),
    ("self_play.every", "20_000"),
    ("self_play.pool_share", "0.5"),
    ("self_play.random_moves", "0.1"),
    ("network.layer_norm", "false"),
    ("network.precision", "'f32'"),
    ("network.residual", "false"),
    ("agent.optimizer.weight_decay", "0.0"),
    ("agent.optimizer.normalize_weights", "false"),
    ("agent.critic_hidden", "'auto'"),
    ("agent.policy_delay", "1"),
    ("agent.distribution", "'none'"),
    ("agent.atoms", "51"),
    ("agent.value_range", "'auto'"),
    ("agent.optimistic_init", "false"),
    ("agent.discrete_entropy_share", "0.5"),
    ("agent.noisy", "false"),
    ("network.recurrent", "false"),
    ("network.recurrent_size", "64"),
    ("network.sequence_length", "32"),
    ("agent.replay.recency", "0.0"),
    ("agent.replay.sequences", "8"),
    ("agent.replay.burn_in", "16"),
    ("agent.replay.hindsight", "true"),
    ("agent.replay.hindsight_share", "0.8"),
];

/// The same for the items of lists: the list's key, the key that each item lacks, and its value.
pub const ADDED_ITEM_SETTINGS: &[(&str, &str, &str)] = &[("network.convolutions", "padding", "0")];

/// The settings that version 1 stored but ignored, and that have an effect today.
pub const RESET_SETTINGS: &[Reset] = &[Reset {
    key: "agent.target_kl",
    ignored_while: ("agent.objective", &["clipped", "fixed-kl"]),
    default: "0.01",
    off: "0.0",
}];

/// A setting that version 1 stored but ignored.
pub struct Reset {
    /// Its dotted key.
    pub key: &'static str,
    /// Another key, and the words that it held where this one was ignored.
    pub ignored_while: (&'static str, &'static [&'static str]),
    /// Its default in version 1, as TOML.
    pub default: &'static str,
    /// The value that has no effect today, as TOML.
    pub off: &'static str,
}

/// The `[env]` options under which Python's environments are seen as in version 1: as one flat
/// space, and with no action masks.
pub const PYTHON_OPTIONS: [(&str, bool); 2] = [("flatten", true), ("action_masks", false)];

/// What the notes in a policy's `[env]` contain unless version 1 wrote them.
pub const NOTES_FORMAT: &str = r#""format":"#;

/// Refuses a version that this build cannot read.
pub fn check_version(version: i64) -> Result<()> {
    if (1..=VERSION.into()).contains(&version) {
        return Ok(());
    }
    Err(Error::Format(format!(
        "its format is version {version}, and this Swingup reads 1 to {VERSION}; upgrade Swingup"
    )))
}

/// How the blocks of a checkpoint have changed since `version`.
pub(crate) fn block_changes(version: u32) -> Result<&'static [BlockChange]> {
    check_version(version.into())?;
    Ok(if version == 1 { VERSION_1_BLOCKS } else { &[] })
}
