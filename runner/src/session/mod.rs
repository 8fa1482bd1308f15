//! Building a run's learner and workers from its settings.

mod running;

use std::sync::Arc;

use swingup_agent::{Independent, SelfPlay};
use swingup_core::settings::{Allowed, Setting};
use swingup_core::{
    Archive, BatchEnv, DemonstrationUse, Demonstrations, EnvSpec, Error, Experience, Learner,
    Result, Task, limits,
};
use swingup_nn::{Algorithm, NetworkSettings, Origin, Policy, Precision};

use crate::evaluate::EnvTraits;
use crate::group::Group;
use crate::memory::MemoryEstimate;
use crate::refusals::{check_length, check_vector};
use crate::snapshot::Snapshot;
use crate::{Evaluator, Outcome, RunFolder, RunOptions, RunSettings, offline};

/// Makes a batch of the given number of copies of an environment.
pub type EnvFactory = Arc<dyn Fn(usize) -> Result<Box<dyn BatchEnv>> + Send + Sync>;

/// A run that has passed every check and is ready to start.
pub struct Session {
    /// Owns the learner and its workers, whose type only it knows.
    run: Box<RunFn>,
    setup: Setup,
    is_asynchronous: bool,
    batches: usize,
    warm_up: u64,
    demonstration_use: DemonstrationUse,
    demonstrations: Option<Experience>,
}

type RunFn = dyn FnOnce(&Setup, Option<Experience>, RunOptions) -> Result<Outcome> + Send;

/// What a session needs beside its learner.
struct Setup {
    settings: RunSettings,
    task: Task,
    /// Whether the run must keep to the thread that has made it.
    is_bound: bool,
    overlaps: bool,
    precision: Precision,
    /// The environment that policies are scored on.
    eval_envs: EnvFactory,
    eval_traits: EnvTraits,
    /// Whether checkpoints hold the state of the environment.
    env_has_state: bool,
    /// The size of the environment, if it is a vector.
    fixed_copies: Option<usize>,
    origin: Origin,
}

impl Session {
    /// Builds the learner and its workers, or says why the run makes no sense.
    ///
    /// `max_steps` replaces the environment's time limit, `env` is recorded in the policies, and
    /// `init` is a trained policy to start from.
    pub fn new<A: Algorithm>(
        algorithm: &A,
        settings: &RunSettings,
        envs: EnvFactory,
        max_steps: Option<u32>,
        env: String,
        init: Option<&Policy>,
    ) -> Result<Self> {
        settings.check("", Allowed::ANY)?;
        let mut probe = envs(1)?;
        let (is_bound, notes, eval_envs) = (probe.is_bound(), probe.notes(), envs.clone());
        let envs = if A::CENTRAL_CRITIC { showing_state(envs) } else { envs };
        if A::CENTRAL_CRITIC {
            probe.show_state();
        }
        let mut spec = probe.spec();
        let env_has_state =
            probe.visit(&mut Archive::saving(&mut std::io::sink())).unwrap_or(false);
        let fixed_copies = probe.has_fixed_copies().then(|| probe.copies());
        let parallel_copies = if probe.remote().is_some() { settings.workers } else { 1 };
        // Some simulators allow only one open instance.
        drop(probe);
        spec.check()?;
        spec.max_steps = max_steps.or(spec.max_steps);
        let traits = EnvTraits { time_limit: spec.max_steps, is_bound, parallel_copies };
        let task = Task { spec, workers: settings.workers, seed: settings.seed };
        // JSON and TOML write a string in the same way.
        let env = if notes.is_empty() {
            env
        } else {
            format!("notes = {}\n{env}", serde_json::json!(notes))
        };
        let origin = Origin { algorithm: A::NAME.into(), env, steps: 0 };
        let described = serde_json::json!(algorithm);
        let has_replay = described["replay"].is_object();
        let batch_size = described["batch_size"].as_u64().unwrap_or(0) as usize;
        let precision =
            settings.network.precision_for(A::NAME, batch_size, &task.spec.observations);
        let setup = Setup {
            settings: settings.clone(),
            precision,
            task: task.clone(),
            is_bound,
            // Off-policy methods do not mind the lag, but self-play would copy its pool for it.
            overlaps: settings
                .overlap
                .given()
                .unwrap_or(is_bound && has_replay && !task.spec.takes_turns()),
            eval_envs,
            eval_traits: traits,
            env_has_state,
            fixed_copies,
            origin,
        };
        let (task, network) = (&task, &NetworkSettings { precision, ..settings.network.clone() });
        let mut memory = MemoryEstimate::new(algorithm, task, network)?;
        if task.spec.takes_turns() && !A::PLAYS_GAMES {
            memory.add_pool(settings.self_play.pool)?;
            let build = || SelfPlay::new(algorithm, task, network, &settings.self_play);
            Self::with(build, &envs, setup, memory, init)
        } else if task.spec.is_game() && !A::PLAYS_GAMES {
            Self::with(|| Independent::new(algorithm, task, network), &envs, setup, memory, init)
        } else {
            Self::with(|| algorithm.learner(task, network), &envs, setup, memory, init)
        }
    }

    fn with<L: Learner<Policy = Policy> + 'static>(
        build: impl Fn() -> Result<L>,
        envs: &EnvFactory,
        mut setup: Setup,
        mut memory: MemoryEstimate,
        init: Option<&Policy>,
    ) -> Result<Self> {
        let (Setup { settings, task, .. }, is_bound) = (&setup, setup.is_bound);
        let mut learner = build()?;
        if let Some(trained) = init {
            start_from(&mut learner, trained)?;
        }
        let demonstration_use = learner.demonstration_use();
        let is_offline = demonstration_use == DemonstrationUse::Imitation;
        if is_offline {
            offline::check(settings)?;
        }
        let is_asynchronous = learner.replica().is_some();
        let overlaps = setup.overlaps && !is_asynchronous;
        check_length(settings, task, &learner, is_asynchronous)?;
        let batches = match settings.batches.given() {
            _ if is_asynchronous => settings.workers,
            None if is_bound => 1,
            _ => settings.batches(),
        };
        if let Some(copies) = setup.fixed_copies {
            check_vector(copies, task.workers, batches, is_asynchronous)?;
        }
        let steps = task.workers * learner.horizon();
        match batches {
            _ if is_asynchronous => memory.add_rollouts(steps, learner.horizon()),
            1 if !overlaps => memory.add_rollouts(steps, steps),
            // The batches' rollouts are copied into one.
            _ => memory.add_rollouts(2 * steps, steps),
        }?;
        let snapshot = overlaps
            .then(|| memory.add_snapshot().and_then(|()| Snapshot::of(&mut learner, build)))
            .transpose()?;
        let groups = match is_offline {
            true => Vec::new(),
            false => Group::split(batches, is_bound, &learner, task, envs)?,
        };
        setup.overlaps = overlaps;

        let warm_up = learner.warm_up();
        let run = Box::new(move |setup: &Setup, steps: Option<Experience>, options: RunOptions| {
            // A checkpoint holds what its run has taken from them.
            let saved = || options.folder.as_ref().map_or(Ok(None), RunFolder::saved);
            if let Some(steps) = steps
                && saved()?.is_none()
            {
                learner.demonstrate(&steps)?;
            }
            if is_asynchronous && !setup.is_bound {
                memory.add_replicas(options.threads.min(batches))?;
            }
            if setup.settings.network.precision == Precision::Bf16 && !Precision::is_bf16_fast() {
                tracing::info!("this processor has no fast bfloat16, so the networks run in f32");
            }
            // The claim lasts as long as the run.
            let _memory = memory;
            setup.run(learner, snapshot, groups, is_asynchronous, options)
        });
        Ok(Self {
            run,
            setup,
            is_asynchronous,
            batches,
            warm_up,
            demonstration_use,
            demonstrations: None,
        })
    }

    /// Gives its learner `demonstrations`, or says why they do not suit it or its environment.
    pub fn with_demonstrations(self, demonstrations: &Demonstrations) -> Result<Self> {
        let Task { spec, workers, .. } = &self.setup.task;
        let steps = demonstrations.for_learner(self.demonstration_use, spec, *workers)?;
        Ok(Self { demonstrations: Some(steps), ..self })
    }

    /// Whether it learns from demonstrations alone, and has not been given any.
    pub fn lacks_demonstrations(&self) -> bool {
        self.demonstration_use == DemonstrationUse::Imitation && self.demonstrations.is_none()
    }

    /// Scores its policies on `envs` instead of the training environment, whose spaces they must
    /// have. `max_steps` replaces their time limit.
    pub fn evaluating_on(mut self, envs: EnvFactory, max_steps: Option<u32>) -> Result<Self> {
        let probe = envs(1)?;
        let (theirs, ours) = (probe.spec(), self.setup.task.spec.clone().without_state());
        theirs.check()?;
        if !(theirs.observations.is_read_like(&ours.observations) && theirs.actions == ours.actions)
        {
            let problem = format!(
                "goes from {} to {}, but must have the spaces and the action bounds of the \
                 training environment, which goes from {} to {}",
                theirs.observations, theirs.actions, ours.observations, ours.actions
            );
            return Err(Error::setting("eval_env", problem));
        }
        let (time_limit, is_bound) = (max_steps.or(theirs.max_steps), probe.is_bound());
        (self.setup.eval_envs, self.setup.eval_traits) =
            (envs, EnvTraits { time_limit, is_bound, parallel_copies: 1 });
        self.setup.is_bound |= is_bound;
        Ok(self)
    }

    /// The precision that its networks ask for.
    pub fn precision(&self) -> Precision {
        self.setup.precision
    }

    /// Whether its workers step while the learner learns.
    pub fn overlaps(&self) -> bool {
        self.setup.overlaps
    }

    /// Whether its workers learn without waiting for each other, so that threads change the result.
    pub fn is_asynchronous(&self) -> bool {
        self.is_asynchronous
    }

    /// Whether its environments are [bound](BatchEnv::is_bound) to the thread that made it, which
    /// must then run it too.
    pub fn is_bound(&self) -> bool {
        self.setup.is_bound
    }

    /// The steps that only fill a replay buffer before learning starts.
    pub fn warm_up(&self) -> u64 {
        self.warm_up
    }

    /// The spaces of its environment, and the time limit in force.
    pub fn spec(&self) -> &EnvSpec {
        &self.setup.task.spec
    }

    /// The batches that its workers act in.
    pub fn batches(&self) -> usize {
        self.batches
    }

    /// An evaluator on the environment that scores it.
    pub fn evaluator(&self) -> Evaluator {
        Evaluator::knowing(self.setup.eval_envs.clone(), self.setup.eval_traits)
    }

    /// Trains to the end, or until it is told to stop.
    pub fn run(self, options: RunOptions) -> Result<Outcome> {
        options.threads.check("threads", Allowed::count(limits::THREADS))?;
        (self.run)(&self.setup, self.demonstrations, options)
    }
}

/// Gives `learner` the weights of a `trained` policy, which may be another algorithm's.
fn start_from(learner: &mut impl Learner<Policy = Policy>, trained: &Policy) -> Result<()> {
    let fresh = learner.policy()?;
    if let Some(recast) = trained.recast_as(&fresh)? {
        return learner.start_from(&recast);
    }
    let converted = trained.in_heads_of(&fresh)?;
    let trained = converted.as_ref().unwrap_or(trained);
    learner.start_from(trained)?;
    trained.check_read_alike(&learner.policy()?)
}

/// The same environment, with any global state at the end of its observations.
fn showing_state(envs: EnvFactory) -> EnvFactory {
    Arc::new(move |copies| {
        let mut batch = envs(copies)?;
        batch.show_state();
        Ok(batch)
    })
}
