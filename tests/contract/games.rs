//! Shared parameters, central critics and games that take turns, on games with known answers.

use swingup::core::Status;
use swingup::prelude::*;
use swingup_contract::tools::{assert_near, assert_says, bytes, in_folder};
use swingup_contract::{Case, Plan, Trial};

use crate::suite::{SUITE, each, is_neural};

/// Writes the observation after `count` steps, in an episode that has this `coin`.
type Observe = fn(u32, f32, &mut [f32]);
/// The rewards of the step that follows `count` others, given the coin and the actions.
type Reward = fn(u32, f32, &[f32]) -> [f32; 2];

/// A game for two that ends after `length` steps. Its global state, if it shows one, is the coin.
#[derive(Clone)]
struct Duet {
    spec: EnvSpec,
    length: u32,
    observe: Observe,
    reward: Reward,
    shows_coin: bool,
    count: u32,
    coin: f32,
    rewards: [f32; 2],
    statuses: Vec<Status>,
}

impl Duet {
    fn new((seen, actions): (Space, Space), length: u32, observe: Observe, reward: Reward) -> Self {
        let spec =
            EnvSpec::game(["a_0", "a_1"].map(|name| (name, seen.clone(), actions.clone())), None);
        let (shows_coin, count, coin, rewards, statuses) = Default::default();
        Self { spec, length, observe, reward, shows_coin, count, coin, rewards, statuses }
    }

    fn taking_turns(self) -> Self {
        Self { spec: self.spec.taking_turns(), ..self }
    }

    fn maker(self) -> impl Fn() -> Self + Send + Sync {
        move || self.clone()
    }
}

impl Env for Duet {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, rng: &mut Rng, observation: &mut [f32]) -> EnvResult<()> {
        (self.count, self.coin) = (0, rng.below(2) as f32);
        (self.observe)(0, self.coin, observation);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], _: &mut Rng, observation: &mut [f32]) -> EnvResult<Step> {
        self.rewards = (self.reward)(self.count, self.coin, actions);
        self.count += 1;
        (self.observe)(self.count, self.coin, observation);
        Ok(Step::new(0.0, self.count == self.length))
    }

    fn rewards(&self) -> &[f32] {
        &self.rewards
    }

    fn statuses(&self) -> &[Status] {
        &self.statuses
    }

    fn global_state_size(&self) -> usize {
        self.shows_coin.into()
    }

    fn global_state(&self, state: &mut [f32]) {
        state[0] = self.coin;
    }
}

fn is_plain_learner(case: &Case) -> bool {
    case.variant.is_empty() && case.learns()
}

fn hit(action: f32, wanted: f32) -> f32 {
    (action == wanted).into()
}

/// Each agent only ever sees its own number, and must name the next.
#[test]
fn a_shared_policy_learns_from_every_agent_and_is_saved_once() {
    let applies = |case: &Case| is_plain_learner(case) && !case.is_continuous;
    each(applies, |case| {
        let seen = if is_neural(case) { Space::unbounded(1) } else { Space::discrete(2) };
        let game = Duet::new(
            (seen, case.actions()),
            1,
            |_, _, seen| seen.copy_from_slice(&[0.0, 1.0]),
            |_, _, actions| [hit(actions[0], 1.0), hit(actions[1], 2.0)],
        );
        let plan = case.adjust(Trial::Learning, case.plan(game.maker()).set("steps = 3_000"));
        let shared = plan.clone().set("agent.share_parameters = true").run().policy;
        let folder = tempfile::tempdir().unwrap();
        shared.save(folder.path().join("team")).unwrap();
        let loaded = Policy::load(folder.path().join("team")).unwrap();
        for name in ["a_0", "a_1"] {
            let mut member = loaded.member(name).unwrap();
            assert_eq!([0.0, 1.0].map(|seen| member.act(&[seen]).unwrap()[0]), [1.0, 2.0]);
        }
        let apart = plan.set("agent.share_parameters = false; steps = 100").run().policy;
        assert_eq!(2 * loaded.tensors().len(), apart.tensors().len());
        assert_eq!(bytes(&loaded.with_tensors(shared.tensors()).unwrap()), bytes(&shared));
    });
}

/// The last value of a metric in a run of `plan`.
fn last_metric(plan: Plan, name: &str) -> f32 {
    let folder = tempfile::tempdir().unwrap();
    plan.run_with(in_folder(folder.path())).unwrap();
    let metrics = std::fs::read_to_string(folder.path().join("metrics.jsonl")).unwrap();
    let (_, rest) = metrics.rsplit_once(&format!("\"{name}\":")).unwrap();
    rest.split([',', '}']).next().unwrap().parse().unwrap()
}

/// Both agents' reward is a coin, which at most the second sees.
#[test]
fn a_central_critic_sees_the_state_or_else_the_joint_observation() {
    let explained = |algorithm, observe: Observe, shows_coin| {
        let spaces = (Space::unbounded(1), Space::discrete(2));
        let game = Duet { shows_coin, ..Duet::new(spaces, 1, observe, |_, coin, _| [coin; 2]) };
        let plan = SUITE.case(algorithm, false).plan(game.maker());
        let plan = plan.set("steps = 3_000; agent.share_parameters = true; agent.rollout = 20");
        last_metric(plan.set("agent.critic_learning_rate = 0.01"), "explained_variance")
    };
    let (nobody, second): (Observe, Observe) =
        (|_, _, seen| seen.fill(0.0), |_, coin, seen| seen.copy_from_slice(&[-1.0, coin]));
    assert_near(explained("mappo", nobody, true), 1.0, 0.02);
    assert_near(explained("mappo", second, false), 1.0, 0.02);
    assert_near(explained("mappo", nobody, false), 0.0, 0.02);
    assert_near(explained("ppo", nobody, true), 0.0, 0.02);
    assert_near(explained("ppo", second, false), 0.5, 0.1);
}

/// Four moves in turn, with the move's number as everyone's observation. The second seat's moves
/// pay the first: 0.5, and then 1 as the game ends, which the second seat loses.
fn four_moves(actions: Space) -> Duet {
    let observe: Observe =
        |count, _, seen| seen.copy_from_slice(&[count % 4, count % 4, count % 2].map(|x| x as f32));
    let reward: Reward =
        |count, _, _| [[0.0; 2], [0.5, 0.0], [0.0; 2], [1.0, -1.0]][count as usize];
    Duet::new((Space::discrete(4), actions), 4, observe, reward).taking_turns()
}

#[test]
fn a_seats_step_runs_from_its_move_to_its_next_turn() {
    let takes_turns = |case: &Case| {
        is_plain_learner(case)
            && !case.is_asynchronous()
            && !["maddpg", "mappo"].contains(&case.algorithm)
    };
    each(takes_turns, |case| {
        let plan = case.adjust(Trial::Values, case.plan(four_moves(case.actions()).maker()));
        // The statistics of a small batch are too noisy for batch normalisation.
        let plan = plan.set(if case.algorithm == "crossq" { "agent.batch_size = 256" } else { "" });
        let mut seat = plan.prefer("agent.target.tau = 1.0").run().policy.member("a_0").unwrap();
        for (seen, right) in [(0.0, 1.4), (1.0, -0.9), (2.0, 1.0), (3.0, -1.0)] {
            assert_near(seat.value(&[seen]).unwrap().unwrap(), right, 0.1);
        }
    });
}

#[test]
fn each_seat_is_scored_against_a_random_player_and_against_the_pool() {
    // Each seat moves once, and earns 1 if it names the right number of four.
    let observe: Observe = |count, _, seen| seen.copy_from_slice(&[0.0, 0.0, (count % 2) as f32]);
    let reward: Reward = |count, _, actions| match count {
        0 => [hit(actions[0], 1.0), 0.0],
        _ => [0.0, hit(actions[1], 1.0)],
    };
    let game = Duet::new((Space::discrete(1), Space::discrete(4)), 2, observe, reward);
    let plan = SUITE.case("q-learning", false).plan(game.taking_turns().maker());
    let plan = plan.set("steps = 2_000; eval.final_episodes = 2_000; agent.epsilon = 1.0");
    let summary = plan.set("self_play.every = 500; self_play.pool = 5").run().summary;
    assert_eq!(summary.score, Some(1.0));
    for seat in ["a_0", "a_1"] {
        let measure = |name: &str| summary.measures[&format!("{seat}_{name}")] as f32;
        assert_near(measure("wins"), 0.75, 0.04);
        assert_eq!([measure("losses"), measure("return")], [0.0, 1.0]);
        // Only the first of its five earlier selves had not learned the number.
        assert_near(measure("wins_against_pool"), 0.2, 1e-6);
    }
}

/// Each seat is shown a coin at its first move, and must name it at its third. The other seat sees
/// the opposite side.
#[test]
fn each_seat_has_a_memory_of_its_own() {
    let observe: Observe = |count, coin, seen| {
        let shown = |side: f32| if count < 2 { side } else { 2.0 };
        seen.copy_from_slice(&[shown(coin), shown(1.0 - coin), (count % 2) as f32]);
    };
    let reward: Reward = |count, coin, actions| match count {
        4 => [hit(actions[0], coin), 0.0],
        5 => [0.0, hit(actions[1], 1.0 - coin)],
        _ => [0.0; 2],
    };
    let game =
        Duet::new((Space::discrete(3), Space::discrete(2)), 6, observe, reward).taking_turns();
    for (algorithm, steps) in [("ppo", "steps = 12_000"), ("dqn", "steps = 3_000")] {
        let case = SUITE.case(algorithm, false).with("network.recurrent = true", false);
        let plan = case.adjust(Trial::Learning, case.plan(game.clone().maker())).set(steps);
        let plan = plan.prefer("agent.epsilon = 0.5; agent.target.every = 50");
        assert_eq!(
            plan.set("eval.final_episodes = 40").run().summary.score,
            Some(1.0),
            "{algorithm}"
        );
    }
}

#[test]
fn what_cannot_work_is_refused_in_plain_words() {
    let game = four_moves(Space::discrete(2));
    for algorithm in ["a3c", "maddpg", "mappo"] {
        let session = SUITE.case(algorithm, false).plan(game.clone().maker()).session();
        assert_says(session, &[algorithm, "does not support games that take turns"]);
    }
    let gone = Duet { statuses: vec![Status::Absent, Status::Playing], ..game };
    let session = SUITE.case("dqn", false).plan(gone.maker()).session();
    assert_says(session, &["the turn of agent 0, who is not playing"]);
    let plan = SUITE.case("maddpg", false).plan(Spread::default);
    let session = plan.set("agent.share_parameters = true; agent.ensembles = ['all']").session();
    assert_says(session, &["`agent.share_parameters` cannot be combined"]);
}
