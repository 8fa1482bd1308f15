//! Playing episodes with a policy, to score it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use swingup_core::{Error, Metrics, Result, Stream, VecEnv, catch_panic};
use swingup_nn::Policy;

use crate::play::{Play, Seat};
use crate::seats::record_result;
use crate::{EnvFactory, Evaluation};

/// The most episodes that run side by side.
const MOST_COPIES: usize = 24;
/// After this many episodes have reached [`Evaluator::HORIZON`], more would only take time.
const MOST_CUT_EPISODES: usize = 3;

/// The episodes that an evaluation plays.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub episodes: usize,
    pub stream: Stream,
    /// Whether actions are sampled, and not greedy.
    pub sample: bool,
    /// Where an episode is cut if its environment has no time limit.
    pub horizon: u32,
    /// No episode but the first starts if it is likely to take the steps past this.
    pub most_steps: Option<u64>,
    /// No episode starts once this many have been cut.
    pub most_cut_episodes: usize,
}

impl Request {
    /// One with no budget.
    pub(crate) fn whole(episodes: usize, stream: Stream, sample: bool) -> Self {
        let (horizon, most_cut_episodes) = (Evaluator::HORIZON, MOST_CUT_EPISODES);
        Self { episodes, stream, sample, horizon, most_steps: None, most_cut_episodes }
    }

    fn allows_another(&self, so_far: &Evaluation) -> bool {
        let expected_steps = so_far.steps + so_far.steps / so_far.returns.len() as u64;
        so_far.cut_episodes < self.most_cut_episodes
            && self.most_steps.is_none_or(|most| expected_steps <= most)
    }
}

/// What an evaluator must know of its environment before it makes copies.
#[derive(Clone, Copy)]
pub(crate) struct EnvTraits {
    pub time_limit: Option<u32>,
    /// See [`BatchEnv::is_bound`](swingup_core::BatchEnv::is_bound). Such an environment counts as
    /// costly to make and to step.
    pub is_bound: bool,
    /// How many copies of a bound environment take no longer to step than one.
    pub parallel_copies: usize,
}

impl EnvTraits {
    /// The copies whose episodes are sure to fit the budget. It is a power of two, so that it
    /// seldom changes, since new copies are slow to start.
    fn affordable_copies(&self, request: &Request) -> usize {
        let longest = u64::from(self.time_limit.unwrap_or(request.horizon));
        let episodes = request.most_steps.map_or(u64::MAX, |steps| steps / longest.max(1));
        1 << episodes.clamp(1, self.parallel_copies.clamp(1, MOST_COPIES) as u64).ilog2()
    }
}

/// Scores policies on environments of its own.
pub struct Evaluator {
    envs: EnvFactory,
    max_steps: Option<u32>,
    traits: Option<EnvTraits>,
    env: Option<VecEnv>,
    has_opened: bool,
}

impl Evaluator {
    /// Where an episode is cut if nothing else ends it, which is far above real use.
    pub const HORIZON: u32 = 1_000_000;

    /// `max_steps` replaces the environment's time limit.
    pub fn new(envs: EnvFactory, max_steps: Option<u32>) -> Self {
        Self { envs, max_steps, traits: None, env: None, has_opened: false }
    }

    /// One that need not make a copy to learn the `traits`.
    pub(crate) fn knowing(envs: EnvFactory, traits: EnvTraits) -> Self {
        Self { traits: Some(traits), ..Self::new(envs, None) }
    }

    /// The stream of the episodes that `swingup eval` plays for a seed.
    pub fn episodes_of(seed: u64) -> Stream {
        Stream::new(seed).named("eval command")
    }

    /// Runs `episodes` episodes, which `stream` fixes, with greedy or sampled actions.
    ///
    /// Each runs to its own end, or is cut at [`HORIZON`](Self::HORIZON). Once three have been cut
    /// no more start, so there may be fewer returns than were asked for.
    pub fn evaluate(
        &mut self,
        policy: &mut Policy,
        episodes: usize,
        stream: Stream,
        sample: bool,
    ) -> Result<Evaluation> {
        let never = AtomicBool::new(false);
        Ok(self.evaluate_unless(&never, policy, episodes, stream, sample)?.unwrap_or_default())
    }

    /// The same, or nothing as soon as `stop` is set.
    pub fn evaluate_unless(
        &mut self,
        stop: &AtomicBool,
        policy: &mut Policy,
        episodes: usize,
        stream: Stream,
        sample: bool,
    ) -> Result<Option<Evaluation>> {
        self.run(stop, policy, Request::whole(episodes, stream, sample))
    }

    pub(crate) fn run(
        &mut self,
        stop: &AtomicBool,
        policy: &mut Policy,
        request: Request,
    ) -> Result<Option<Evaluation>> {
        match policy.spec().takes_turns() {
            true => self.run_seats(stop, policy, &mut [], request),
            false => self.play(stop, (policy, None), request),
        }
    }

    pub(crate) fn play<'a>(
        &'a mut self,
        stop: &AtomicBool,
        players: (&'a mut Policy, Option<Seat<'a>>),
        request: Request,
    ) -> Result<Option<Evaluation>> {
        let (started, traits) = (Instant::now(), self.traits()?);
        // Copies that have played their share step on beside the others, and those steps are waste.
        let saves_steps = traits.is_bound || request.most_steps.is_some();
        let most_copies =
            if saves_steps { traits.affordable_copies(&request) } else { MOST_COPIES };
        let copies = request.episodes.clamp(1, most_copies);
        let env = self.fresh_env(copies, request.horizon, request.stream.named("env"))?;
        let mut play = Play::new(env, players, request.stream, request.sample)?;
        let horizon = traits.time_limit.is_none().then_some(request.horizon);
        let result = play_episodes(&mut play, &request, horizon, stop).map_err(in_evaluation)?;
        Ok(result.map(|result| Evaluation { seconds: started.elapsed().as_secs_f64(), ..result }))
    }

    /// Whether it has ever made and reset a copy of the environment.
    pub(crate) fn has_opened(&self) -> bool {
        self.has_opened
    }

    fn traits(&mut self) -> Result<EnvTraits> {
        if let Some(known) = self.traits {
            return Ok(known);
        }
        let env = (self.envs)(1)?;
        let time_limit = self.max_steps.or(env.spec().max_steps);
        Ok(*self.traits.insert(EnvTraits {
            time_limit,
            is_bound: env.is_bound(),
            parallel_copies: 1,
        }))
    }

    /// Its environment at the start of new episodes, in `copies` copies, or in one if the
    /// simulator allows no more.
    pub(crate) fn fresh_env(
        &mut self,
        copies: usize,
        horizon: u32,
        stream: Stream,
    ) -> Result<&mut VecEnv> {
        let max_steps = Some(self.traits()?.time_limit.unwrap_or(horizon));
        let open = |copies| {
            let batch = catch_panic(|| (self.envs)(copies)).map_err(|message| {
                Error::Evaluation { step: 0, cause: format!("it panicked: {message}").into() }
            })?;
            VecEnv::new(batch?, 0, stream, max_steps)
        };
        let fits = |env: &VecEnv| {
            (env.copies() == copies || env.batch().has_fixed_copies())
                && env.spec().max_steps == max_steps
        };
        let env = match self.env.take().filter(fits) {
            Some(mut env) => env.restart(stream).map(|()| env),
            None => open(copies).or_else(|error| if copies > 1 { open(1) } else { Err(error) }),
        };
        self.has_opened |= env.is_ok();
        Ok(self.env.insert(env.map_err(in_evaluation)?))
    }
}

/// An episode that reaches `horizon` without terminating counts as cut.
fn play_episodes(
    play: &mut Play,
    request: &Request,
    horizon: Option<u32>,
    stop: &AtomicBool,
) -> Result<Option<Evaluation>> {
    let (spec, copies) = (play.env.spec(), play.env.copies());
    let gamma = f64::from(play.policy.gamma());
    // Each copy plays a fixed number: taking the first to end would favour short episodes.
    let mut episodes_left: Vec<_> =
        (0..copies).map(|copy| (request.episodes + copy) / copies).collect();
    let (mut discounts, mut terminated) = (vec![1.0; copies], vec![false; copies]);
    let players = spec.players().filter(|_| spec.is_game()).map(|player| (player.name, 0.0));
    let mut result = Evaluation { players: players.collect(), ..Evaluation::default() };
    let mut measures = Metrics::default();
    let (seat, agents) = (play.seat.as_ref().map(|seat| seat.index), spec.agents());
    // Each agent's return so far, in each copy.
    let mut returns = vec![vec![0.0; agents]; copies];
    while episodes_left.iter().any(|&left| left > 0) {
        if stop.load(Relaxed) {
            return Ok(None);
        }
        play.step(|ended, copy| {
            if episodes_left[copy] > 0 {
                crate::measures::record(ended, copy, |name| name, &mut measures);
            }
        })?;
        result.steps += copies as u64;
        let Play { policy, experience, .. } = play;
        for copy in
            (0..copies).filter(|&copy| episodes_left[copy] > 0 && experience.is_played(copy))
        {
            if experience.starts(copy) {
                discounts[copy] = 1.0;
                returns[copy].fill(0.0);
                if let Some(value) = policy.value(experience.observation(copy))? {
                    *result.predicted_value.get_or_insert(0.0) += f64::from(value);
                }
            }
            result.discounted_return += discounts[copy] * f64::from(experience.reward(copy));
            discounts[copy] *= gamma;
            terminated[copy] = !experience.bootstraps(copy);
            for (total, &reward) in returns[copy].iter_mut().zip(experience.player_rewards(copy)) {
                *total += f64::from(reward);
            }
        }
        for (_, copy, episode) in experience.take_episodes() {
            if episodes_left[copy] == 0 {
                continue;
            }
            let own = &returns[copy];
            result.players.iter_mut().zip(own).for_each(|((_, total), own)| *total += own);
            result.returns.push(seat.map_or(episode.total_reward, |seat| own[seat]));
            if let Some(seat) = seat {
                record_result(own, seat, &mut measures);
            }
            result.mean_length += episode.steps as f64;
            if !terminated[copy] && horizon.map(u64::from) == Some(episode.steps) {
                (result.cut_episodes, result.horizon) = (result.cut_episodes + 1, horizon);
            }
            episodes_left[copy] =
                if request.allows_another(&result) { episodes_left[copy] - 1 } else { 0 };
        }
    }
    result.average();
    result.measures.extend(measures.take_means());
    Ok(Some(result))
}

/// The copies that evaluate belong to no worker.
pub(crate) fn in_evaluation(error: Error) -> Error {
    match error {
        Error::Env { step, cause, .. } => Error::Evaluation { step, cause },
        other => other,
    }
}
