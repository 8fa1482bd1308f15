//! When each setting has no effect. A rule applies to any algorithm that has the keys it names.

use swingup_core::{EnvSpec, Space};
use toml::{Table, Value};

use crate::config::{dotted, text};

/// What decides whether a setting has an effect.
pub(super) struct Run<'a> {
    pub settings: &'a Table,
    pub spec: &'a EnvSpec,
    pub is_asynchronous: bool,
    pub has_folder: bool,
}

/// The runs in which some settings have no effect.
pub(super) enum NoEffect {
    /// Those in which this key has one of these values.
    While(&'static str, &'static [&'static str]),
    /// Those in which this key has another value than this.
    Unless(&'static str, &'static str),
    /// Those that pass this test, for this reason.
    If(fn(&Run) -> bool, &'static str),
}

use NoEffect::{If, Unless, While};

const PRIORITY_WEIGHTS: &[&str] =
    &["agent.replay.priority_floor", "agent.replay.importance_exponent"];

/// Settings or whole sections, and when they have no effect.
pub(super) const RULES: &[(&[&str], NoEffect)] = &[
    // The run
    (&["batches"], While("workers", &["1"])),
    (&["batches"], If(|run| run.is_asynchronous, "asynchronous workers each act alone")),
    (&["overlap"], If(|run| run.is_asynchronous, "asynchronous workers never wait for an update")),
    (&["eval_env"], If(is_never_scored, "the run is never evaluated")),
    (&["eval.episodes", "eval.budget", "eval.stop_at"], While("eval.every", &["0"])),
    (&["eval.final_budget"], While("eval.final_episodes", &["0"])),
    (&["checkpoint"], If(|run| !run.has_folder, "the run has no folder")),
    // Games
    (&["self_play"], If(|run| !run.spec.takes_turns(), "this is no game that takes turns")),
    (&["self_play.random_moves"], While("self_play.pool_share", &["0.0"])),
    (&["agent.share_parameters"], If(has_no_team, "no two agents have one team and equal spaces")),
    (&["env.search_depth"], While("env.opponent", &["random", "tactical"])),
    // Networks
    (&["network"], If(has_no_network, "this algorithm has no network")),
    (&["network.activation", "network.layer_norm"], If(is_linear, "the network is linear")),
    (&["network.precision"], While("network.backend", &["candle"])),
    (&["network.normalize_observations"], If(sees_discrete, "the observations are discrete")),
    (
        &["network.recurrent_size", "network.sequence_length"],
        While("network.recurrent", &["false"]),
    ),
    (
        &["agent.rollout"],
        If(rolls_out_a_sequence, "a rollout is at least `network.sequence_length`"),
    ),
    // Optimisers
    (&["agent.optimizer.beta1", "agent.optimizer.beta2"], Unless("agent.optimizer.kind", "adam")),
    (&["agent.optimizer.rmsprop_decay"], Unless("agent.optimizer.kind", "rmsprop")),
    (&["agent.optimizer.epsilon"], While("agent.optimizer.kind", &["sgd"])),
    // Critics
    (&["agent.optimistic_init"], Unless("network.activation", "relu")),
    (&["agent.optimistic_init"], While("network.layer_norm", &["true"])),
    (&["agent.optimistic_init"], Unless("agent.distribution", "none")),
    (
        &["agent.optimistic_init"],
        If(|run| run.spec.observations.goal_entries().is_some(), "the observations have goals"),
    ),
    (&["agent.atoms"], While("agent.distribution", &["none"])),
    (&["agent.value_range"], Unless("agent.distribution", "categorical")),
    (&["agent.huber_limit"], Unless("agent.distribution", "none")),
    // Replay buffers
    (&["agent.replay.priority_exponent"], While("agent.replay.prioritized", &["false"])),
    (PRIORITY_WEIGHTS, While("agent.replay.prioritized", &["false"])),
    (PRIORITY_WEIGHTS, While("agent.replay.priority_exponent", &["0.0"])),
    (&["agent.replay.recency"], While("agent.replay.prioritized", &["true"])),
    (&["agent.replay.warm_up_actions"], While("agent.replay.warm_up", &["0"])),
    (&["agent.replay.sequences", "agent.replay.burn_in"], While("network.recurrent", &["false"])),
    (
        &["agent.batch_size"],
        If(replays_sequences, "`agent.replay.sequences` sizes a recurrent batch"),
    ),
    (&["agent.replay.hindsight_share"], While("agent.replay.hindsight", &["false"])),
    (
        &["agent.replay.hindsight", "agent.replay.hindsight_share"],
        If(|run| run.spec.observations.goal_entries().is_none(), "the observations have no goals"),
    ),
    // Exploration
    (&["agent.gaussian", "agent.noise"], If(acts_discretely, "the actions are discrete")),
    (&["agent.gaussian.bounded_mean"], If(acts_unbounded, "the actions have no bounds")),
    (&["agent.noise.theta"], Unless("agent.noise.kind", "ornstein-uhlenbeck")),
    (&["agent.noise.kind", "agent.noise.theta"], While("agent.noise.deviation", &["0.0"])),
    // Policy gradients
    (&["agent.baseline_value"], Unless("agent.baseline", "constant")),
    (&["agent.baseline_rate"], Unless("agent.baseline", "moving-average")),
    (&["agent.critic_learning_rate"], Unless("agent.baseline", "learned")),
    (&["agent.critic_learning_rate"], While("agent.shared_trunk", &["true"])),
    (&["agent.value_weight"], While("agent.shared_trunk", &["false"])),
    (&["agent.target"], While("agent.target_critic", &["false"])),
    (&["agent.entropy_weight"], Unless("agent.worker_entropy_weights", "[]")),
    (&["agent.gae_lambda"], While("agent.rollout", &["1"])),
    (&["agent.clip"], While("agent.objective", &["fixed-kl", "adaptive-kl"])),
    (&["agent.kl_weight"], While("agent.objective", &["clipped"])),
    (&["agent.line_search_shrink"], While("agent.line_search_tries", &["1"])),
    // DDPG, TD3 and MADDPG
    (&["agent.target_noise_clip"], While("agent.target_noise", &["0.0"])),
    (&["agent.ensemble_size"], While("agent.ensembles", &["[]"])),
    (&["agent.inferred_entropy_weight"], While("agent.infer_policies", &["false"])),
    (
        &["agent.local_critics", "agent.infer_policies"],
        If(|run| run.spec.players().count() == 1, "there is only one agent"),
    ),
    // SAC and soft Q-learning
    (
        &[
            "agent.target_entropy",
            "agent.discrete_entropy_share",
            "agent.temperature_learning_rate",
        ],
        While("agent.learn_temperature", &["false"]),
    ),
    (&["agent.discrete_entropy_share"], Unless("agent.target_entropy", "'auto'")),
    (&["agent.discrete_entropy_share"], If(acts_continuously, "the actions are continuous")),
    (
        &["agent.particles", "agent.annealing_updates", "agent.critic_learning_rate"],
        If(|run| run.is_one_of(&["soft-q"]) && acts_discretely(run), "the actions are discrete"),
    ),
];

impl NoEffect {
    /// Why the settings have no effect in `run`, if they have none.
    pub(super) fn reason(&self, run: &Run) -> Option<String> {
        let (key, value) = match *self {
            While(key, values) => (key, run.get(key).filter(|value| is_among(value, values))?),
            Unless(key, usual) => (key, run.get(key).filter(|value| !is_among(value, &[usual]))?),
            If(test, reason) => return test(run).then(|| format!("since {reason}")),
        };
        Some(format!("while `{key}` is {value}"))
    }

    /// The keys that a user changes to make it apply.
    pub(super) fn causes(&self) -> &[&'static str] {
        match self {
            While(key, _) | Unless(key, _) => std::slice::from_ref(key),
            If(..) => &["algorithm", "env", "env.name", "network.hidden"],
        }
    }
}

impl Run<'_> {
    fn get(&self, key: &str) -> Option<&Value> {
        dotted::get(self.settings, key)
    }

    fn has(&self, key: &str, values: &[&str]) -> bool {
        self.get(key).is_some_and(|value| is_among(value, values))
    }

    fn is_one_of(&self, algorithms: &[&str]) -> bool {
        self.has("algorithm", algorithms)
    }

    fn every_agent(&self, test: impl Fn(&EnvSpec) -> bool) -> bool {
        self.spec.players().all(|agent| test(&agent.spec))
    }
}

fn is_among(value: &Value, values: &[&str]) -> bool {
    values.iter().any(|text| *value == text::parse_value(text))
}

fn is_never_scored(run: &Run) -> bool {
    run.has("eval.every", &["0"]) && run.has("eval.final_episodes", &["0"])
}

fn has_no_team(run: &Run) -> bool {
    run.spec.teams(true).len() == run.spec.agents()
}

fn has_no_network(run: &Run) -> bool {
    // A user's algorithm may have taken one of these names.
    run.is_one_of(&["q-learning", "sarsa", "random", "idle"])
        && run.get("agent.optimizer").is_none()
}

fn is_linear(run: &Run) -> bool {
    run.has("network.hidden", &["[]"])
        && run.has("network.recurrent", &["false"])
        && run.has("network.module", &[""])
        && run.has("network.convolutions", &["'auto'", "[]"])
        && !run.spec.observations.has_leaf(|leaf| matches!(leaf, Space::Image(_)))
}

fn replays_sequences(run: &Run) -> bool {
    run.has("network.recurrent", &["true"]) && run.get("agent.replay").is_some()
}

fn rolls_out_a_sequence(run: &Run) -> bool {
    let steps = |key| run.get(key).and_then(Value::as_integer);
    run.has("network.recurrent", &["true"])
        && !replays_sequences(run)
        && steps("agent.rollout") < steps("network.sequence_length")
}

fn sees_discrete(run: &Run) -> bool {
    !run.spec.observations.has_leaf(|leaf| matches!(leaf, Space::Box { .. } | Space::Image(_)))
}

fn acts_discretely(run: &Run) -> bool {
    !run.spec.actions.has_leaf(|leaf| matches!(leaf, Space::Box { .. }))
}

fn acts_continuously(run: &Run) -> bool {
    !run.spec.actions.has_leaf(|leaf| matches!(leaf, Space::Discrete { .. }))
}

fn acts_unbounded(run: &Run) -> bool {
    let is_unbounded = |leaf: &Space| matches!(leaf, Space::Box { .. }) && !leaf.is_bounded_box();
    run.every_agent(|spec| spec.actions.has_leaf(is_unbounded))
}
