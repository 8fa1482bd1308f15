//! Runs from Rust, on types instead of names.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use swingup_core::{Auto, BatchEnv, Demonstrations, Env, Result};
use swingup_nn::{Algorithm, NetworkSettings, Policy};
use swingup_runner::{EnvFactory, Progress, RunFolder, RunOptions, RunSettings, Session};

use crate::config::program::Request;
use crate::config::{AlgorithmType, Section, text};
use crate::identity::{Identity, Intent, describe_policy};
use crate::launch::Source;
use crate::program_env::ProgramEnv;
use crate::{AutoAlgorithm, Config, Launch, Out, Run, auto};

/// Trains an algorithm on an environment.
///
/// ```
/// use swingup::prelude::*;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let trainer = || Trainer::new(A2c { gamma: 0.99, ..A2c::default() }, CartPole::default).seed(3);
/// trainer().out(folder).train(2_000)?;
/// let longer = trainer().resume(folder, 4_000)?;
/// assert_eq!(longer.summary().steps, 4_000);
/// # Ok::<(), swingup::Error>(())
/// ```
pub struct Trainer<'a, A> {
    program: Program<A>,
    demonstrations: Option<Demonstrations>,
    max_steps: Auto<u32>,
    settings: RunSettings,
    out: Out,
    threads: Option<usize>,
    options: RunOptions<'a>,
}

/// The parts of a run that a program gives as values.
struct Program<A> {
    algorithm: A,
    /// These two differ between an [`Algorithm`] and [`AutoAlgorithm`].
    config: fn(&A, Request) -> Result<Config>,
    session: fn(&A, &Config, EnvFactory, Option<&Policy>) -> Result<Session>,
    env: ProgramEnv,
    eval_env: Option<ProgramEnv>,
    init: Option<Policy>,
}

impl<A> Source for Program<A> {
    fn session(&self, config: &Config, is_new: bool) -> Result<Session> {
        let init = self.init.as_ref().filter(|_| is_new);
        let session = (self.session)(&self.algorithm, config, self.env.factory.clone(), init)?;
        let session = if is_new { config.demonstrate(session)? } else { session };
        let Some(env) = &self.eval_env else { return Ok(session) };
        session.evaluating_on(env.factory.clone(), None)
    }

    fn identity(&self, config: &Config) -> Result<Identity> {
        let eval_env = self.eval_env.as_ref().map(|env| env.source.fingerprint());
        Ok(Identity::new(config, self.env.source.fingerprint(), eval_env))
    }
}

impl Trainer<'_, AutoAlgorithm> {
    /// Like [`new`](Self::new), with the algorithm and the settings that suit the environment's
    /// spaces and the run's length. Run settings that are changed from their defaults are kept.
    pub fn auto<E: Env + Send + 'static>(make_env: impl Fn() -> E + Send + Sync + 'static) -> Self {
        let program = Program {
            algorithm: AutoAlgorithm,
            config: |_, request| auto::config_of_program(request),
            session: |_, config, envs, init| auto::session(config, envs, init),
            env: ProgramEnv::new(make_env),
            eval_env: None,
            init: None,
        };
        Self::of_program(program, RunSettings::default())
    }
}

impl<A: Algorithm> Trainer<'_, A> {
    /// `make_env` is called for each worker, and for the copies that evaluate.
    pub fn new<E: Env + Send + 'static>(
        algorithm: A,
        make_env: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        Self::of(algorithm, ProgramEnv::new(make_env))
    }

    /// For a simulator that steps many copies in one call. `make_batch` is given their number, and
    /// is called for each batch of workers, and for the copies that evaluate.
    pub fn batched<B: BatchEnv + 'static>(
        algorithm: A,
        make_batch: impl Fn(usize) -> B + Send + Sync + 'static,
    ) -> Self {
        Self::of(algorithm, ProgramEnv::batched(make_batch))
    }

    fn of(algorithm: A, env: ProgramEnv) -> Self {
        let config = |algorithm: &A, request: Request| {
            request.config(A::NAME, AlgorithmType::of::<A>(), Section::of(algorithm)?, None)
        };
        let session = |algorithm: &A, config: &Config, envs, init: Option<&Policy>| {
            let pinned =
                config.unfitted_agent.is_some().then(|| config.agent.typed::<A>()).transpose()?;
            config.session(pinned.as_ref().unwrap_or(algorithm), envs, init)
        };
        let program = Program { algorithm, config, session, env, eval_env: None, init: None };
        Self::of_program(program, RunSettings::suiting::<A>())
    }
}

impl<'a, A> Trainer<'a, A> {
    fn of_program(program: Program<A>, settings: RunSettings) -> Self {
        Self {
            program,
            demonstrations: None,
            max_steps: Auto::Auto,
            settings,
            out: Out::Memory,
            threads: None,
            options: RunOptions::default(),
        }
    }

    /// Scores policies on another environment with the same spaces, such as one that a curriculum
    /// leaves alone. It keeps its own time limit. Give it again to [`resume`](Self::resume).
    pub fn eval_env<E: Env + Send + 'static>(
        mut self,
        make_env: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        self.program.eval_env = Some(ProgramEnv::new(make_env));
        self
    }

    /// The same for a simulator that steps many copies in one call.
    pub fn batched_eval_env<B: BatchEnv + 'static>(
        mut self,
        make_batch: impl Fn(usize) -> B + Send + Sync + 'static,
    ) -> Self {
        self.program.eval_env = Some(ProgramEnv::batched(make_batch));
        self
    }

    /// Steps the environments while learning, on a policy that is one rollout behind. That pays
    /// where steps are costly.
    pub fn overlap(self, overlap: bool) -> Self {
        self.configure(|settings| settings.overlap = Auto::Given(overlap))
    }

    /// What reports call the run. Runs of one name count as having the same environment. Without
    /// one, that is known only of built-in environments, and of a function that captures nothing
    /// in one build of a program.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.configure(|settings| settings.name = name.into())
    }

    /// The copies of the environment.
    pub fn workers(self, workers: usize) -> Self {
        self.configure(|settings| settings.workers = workers)
    }

    /// The seed of everything random.
    pub fn seed(self, seed: u64) -> Self {
        self.configure(|settings| settings.seed = seed)
    }

    /// The networks.
    pub fn network(self, network: NetworkSettings) -> Self {
        self.configure(|settings| settings.network = network)
    }

    /// Changes any setting of the run, such as those of evaluation and checkpoints.
    pub fn configure(mut self, change: impl FnOnce(&mut RunSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Replaces the environment's time limit.
    pub fn max_steps(self, steps: u32) -> Self {
        Self { max_steps: Auto::Given(steps), ..self }
    }

    /// The most threads to use; by default, what the run was last given, or one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Starts from a trained policy of the same architecture.
    pub fn init(mut self, policy: Policy) -> Self {
        self.program.init = Some(policy);
        self
    }

    /// Recorded steps, which [`Bc`](crate::pg::Bc) clones and a replay buffer starts with.
    pub fn demonstrations(self, demonstrations: Demonstrations) -> Self {
        Self { demonstrations: Some(demonstrations), ..self }
    }

    /// Keeps the run in a folder, with checkpoints. If a run that is known to be the same is there
    /// already, it is continued; any other is refused. See [`name`](Self::name).
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Out::Folder(folder.into()), ..self }
    }

    /// Calls `hook` with every line of metrics, and ten times a second. It can ask for the
    /// [policy](Progress::policy), and stop the run.
    pub fn on_progress(
        mut self,
        hook: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.options.hook = Some(Box::new(hook));
        self
    }

    /// Saves and returns once `flag` is set, by a signal handler for instance.
    pub fn stop_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.options.stop = flag;
        self
    }

    /// Trains for `steps` environment steps of all workers together.
    pub fn train(self, steps: u64) -> Result<Run> {
        self.launch(steps, Intent::Train)
    }

    /// Continues the run in `folder`, which had this environment and these settings, to a total of `steps`.
    pub fn resume(self, folder: impl Into<PathBuf>, steps: u64) -> Result<Run> {
        let folder = folder.into();
        text::read(&folder.join(RunFolder::CONFIG))?;
        let gives_name = !self.settings.name.is_empty();
        self.out(folder).launch(steps, Intent::Resume { gives_name })
    }

    fn launch(self, steps: u64, intent: Intent) -> Result<Run> {
        let Program { algorithm, config, env, eval_env, init, .. } = &self.program;
        let init = init.as_ref().map(describe_policy).unwrap_or_default();
        let run = RunSettings { steps, ..self.settings };
        let (envs, env) = (&env.factory, env.config("env", self.max_steps)?);
        let eval_env =
            eval_env.as_ref().map(|env| env.config("eval_env", Auto::Auto)).transpose()?;
        let resumed = match (&self.out, intent) {
            (Out::Folder(folder), Intent::Resume { .. }) => Some(folder.as_path()),
            _ => None,
        };
        let mut config = config(algorithm, Request { run, env, envs, eval_env, init, resumed })?;
        if let Some(demonstrations) = self.demonstrations {
            config = config.with_demonstrations(demonstrations);
        }
        let mut launch = Launch::start(&self.program, config, self.out, intent)?;
        let threads = launch.threads(self.threads);
        launch.run(RunOptions { threads, ..self.options })
    }
}
