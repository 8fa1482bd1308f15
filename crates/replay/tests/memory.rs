//! The replay buffer against known answers, and against a plain list of everything that it was
//! given.

use swingup_core::{Archive, Auto, EnvSpec, Result, Scaler, Space, State, Stream, Window};
use swingup_replay::{Batch, Memory, ReplaySettings, Transition};

fn spec(observations: usize, max_steps: Option<u32>) -> EnvSpec {
    EnvSpec { observations: Space::unbounded(observations), actions: Space::discrete(2), max_steps }
}

fn settings(capacity: usize, n_steps: usize, prioritized: bool) -> ReplaySettings {
    ReplaySettings { capacity, n_steps, prioritized, ..ReplaySettings::default() }
}

#[derive(Clone, Copy)]
struct Step {
    from: f32,
    reward: f32,
    to: f32,
    starts: bool,
    terminated: bool,
}

fn push(memory: &mut Memory, Step { from, reward, to, starts, terminated }: Step) {
    let (observation, action, rewards, next_observation) = (&[from], &[1.0], &[reward], &[to]);
    let step = Transition { observation, action, rewards, next_observation, starts, terminated };
    memory.push(step).unwrap();
}

fn sample(memory: &Memory, rows: usize) -> Batch {
    let scaler = Scaler::new(&Space::unbounded(1), false, Auto::Given(1.0), 0.9);
    let mut batch = Batch::default();
    memory.sample(rows, &scaler, &mut Stream::new(1).rng(), &mut batch).unwrap();
    batch
}

/// Steps of `workers` in turn, each observed as its own index. Episodes terminate or are truncated
/// at random.
fn history(workers: usize, len: usize) -> Vec<Step> {
    let mut rng = Stream::new(2).rng();
    let mut steps: Vec<Step> = Vec::new();
    for index in 0..len {
        let starts = index < workers || steps[index - workers].to < 0.0;
        let (stops, from) = (rng.chance(0.3), index as f32);
        let to = if stops { -1.0 - from } else { (index + workers) as f32 };
        let terminated = stops && rng.chance(0.4);
        steps.push(Step { from, reward: rng.normal(), to, starts, terminated });
    }
    steps
}

fn filled(workers: usize, settings: &ReplaySettings, steps: &[Step]) -> Memory {
    let mut memory = Memory::new(&spec(1, None), workers, settings).unwrap();
    steps.iter().for_each(|&step| push(&mut memory, step));
    memory
}

fn saved(memory: &mut Memory) -> Vec<u8> {
    let mut bytes = Vec::new();
    memory.visit(&mut Archive::saving(&mut bytes)).unwrap();
    bytes
}

fn loaded(workers: usize, settings: &ReplaySettings, mut bytes: &[u8]) -> Result<Memory> {
    let mut memory = filled(workers, settings, &[]);
    memory.visit(&mut Archive::loading(&mut bytes)).map(|()| memory)
}

#[test]
fn a_window_stops_at_a_truncation_and_bootstraps_there() {
    // The next episode starts where this one stopped, so only `starts` tells them apart.
    let first = Step { from: 0.0, reward: 1.0, to: 1.0, starts: true, terminated: false };
    let rich = Step { from: 1.0, reward: 100.0, ..first };
    let steps = [first, rich, Step { starts: false, ..rich }];
    let batch = sample(&filled(1, &settings(10, 3, false), &steps), 50);
    let row = batch.observations.iter().position(|&observation| observation == 0.0).unwrap();
    assert_eq!(batch.windows[row].target(10.0), 10.0);
}

#[test]
fn windows_match_a_plain_list_as_the_ring_wraps() {
    for (workers, capacity, prioritized) in [(1, 7, false), (3, 20, true), (4, 4, false)] {
        let steps = history(workers, 150);
        let mut memory = filled(workers, &settings(capacity, 3, prioritized), &[]);
        for len in 1..=steps.len() {
            push(&mut memory, steps[len - 1]);
            let batch = sample(&memory, 300);
            let mut firsts: Vec<_> =
                batch.observations.iter().map(|&observation| observation as usize).collect();
            for (row, &first) in firsts.iter().enumerate() {
                let later = steps[first..len].iter().step_by(workers).skip(1);
                let episode = [&steps[first]].into_iter().chain(later.take_while(|s| !s.starts));
                let (window, next) =
                    episode.take(3).fold((Window::EMPTY, 0.0), |(window, _), s| {
                        (window.then(s.reward, 0.9, !s.terminated), s.to)
                    });
                assert_eq!(batch.windows[row], window);
                assert!(window.discount == 0.0 || batch.next_observations[row] == next);
            }
            firsts.sort();
            firsts.dedup();
            assert_eq!(firsts, Vec::from_iter(len.saturating_sub(capacity)..len));
        }
    }
}

/// How often each of four steps is drawn, and its weight, when their errors are 1 to 4.
fn shares_and_weights(priority_exponent: f32) -> [(f32, f32); 4] {
    let importance_exponent = 1.0.into();
    let settings =
        ReplaySettings { priority_exponent, importance_exponent, ..settings(9, 1, true) };
    let mut memory = filled(1, &settings, &history(1, 4));
    let mut batch = sample(&memory, 100);
    batch.errors = batch.observations.iter().map(|observation| -1.0 - observation).collect();
    memory.reprioritize(&batch).unwrap();
    let batch = sample(&memory, 1000);
    [0.0, 1.0, 2.0, 3.0].map(|step| {
        let rows: Vec<_> = (0..1000).filter(|&row| batch.observations[row] == step).collect();
        (rows.len() as f32 / 1000.0, batch.weights[rows[0]])
    })
}

#[test]
fn exponent_zero_draws_uniformly() {
    assert_eq!(shares_and_weights(0.0), [(0.25, 1.0); 4]);
}

#[test]
fn draws_follow_the_errors_and_weights_undo_that() {
    for (error, (share, weight)) in [1.0, 2.0, 3.0, 4.0].into_iter().zip(shares_and_weights(1.0)) {
        assert!((share - error / 10.0).abs() < 0.003, "{share}");
        assert!((weight - 1.0 / error).abs() < 0.001, "{weight}");
    }
}

#[test]
fn a_restored_buffer_goes_on_as_the_original() {
    let (settings, steps) = (settings(90, 3, true), history(3, 400));
    for stop in [0, 2, 50, 250] {
        let mut original = filled(3, &settings, &steps[..stop]);
        let mut restored = loaded(3, &settings, &saved(&mut original)).unwrap();
        for memory in [&mut original, &mut restored] {
            for &step in &steps[stop..] {
                push(memory, step);
                let mut batch = sample(memory, 4);
                batch.errors = batch.windows.iter().map(|window| window.reward).collect();
                memory.reprioritize(&batch).unwrap();
            }
        }
        assert_eq!(saved(&mut original), saved(&mut restored));
    }
}

#[test]
fn damaged_state_is_refused_or_harmless() {
    let (settings, steps) = (settings(10, 3, true), history(2, 60));
    let bytes = saved(&mut filled(2, &settings, &steps[..30]));
    for (at, flip) in (0..bytes.len()).flat_map(|at| [(at, 1), (at, 0x40), (at, 0xff)]) {
        let mut damaged = bytes.clone();
        damaged[at] ^= flip;
        let Ok(mut memory) = loaded(2, &settings, &damaged) else { continue };
        for &step in &steps[30..] {
            assert!(sample(&memory, 16).actions.iter().all(|action| (0.0..2.0).contains(action)));
            push(&mut memory, step);
        }
    }
}

#[test]
fn a_full_buffer_is_little_larger_than_its_data() {
    // Three observation entries, an action, a reward and a flag: the next observation is not
    // counted.
    let (capacity, data) = (10_000, 10_000.0 * 21.0);
    for (prioritized, most) in [(false, 1.2 * data), (true, 1.2 * data + 32.0 * 10_000.0)] {
        let settings = settings(capacity, 1, prioritized);
        let mut memory = Memory::new(&spec(3, Some(200)), 1, &settings).unwrap();
        assert!(saved(&mut memory).len() < 1000);
        for step in 0..5 * capacity {
            let (observation, next_observation) = (&[step as f32; 3], &[step as f32 + 1.0; 3]);
            let (action, rewards, starts, terminated) = (&[0.0], &[0.0], step % 200 == 0, false);
            let step =
                Transition { observation, action, rewards, next_observation, starts, terminated };
            memory.push(step).unwrap();
        }
        assert!(memory.bytes() as f64 <= most, "{}", memory.bytes());
        assert!(saved(&mut memory).len() as u64 <= memory.bytes() + 1000);
    }
}

#[test]
fn a_game_stores_each_joint_step_once() {
    let player = |name| (name, Space::unbounded(10), Space::symmetric([1.0; 2]));
    let spec = EnvSpec::game(["a", "b", "c"].map(player), None);
    let capacity = 2_000;
    let mut memory = Memory::new(&spec, 1, &settings(capacity, 1, false)).unwrap();
    for step in 0..3 * capacity {
        let (observation, next_observation) = (&[step as f32; 30], &[step as f32 + 1.0; 30]);
        let (action, rewards, starts, terminated) = (&[0.0; 6], &[0.0; 3], step == 0, false);
        let step =
            Transition { observation, action, rewards, next_observation, starts, terminated };
        memory.push(step).unwrap();
    }
    // Four bytes for each entry of an observation, an action, a reward and a status, and for the
    // link to the next step.
    let data = capacity * 4 * (30 + 6 + 3 + 3 + 1);
    for bytes in [memory.bytes() as usize, saved(&mut memory).len()] {
        assert!((data..data + 1_000).contains(&bytes), "{bytes} for {data}");
    }
}

#[test]
fn a_buffer_that_cannot_fit_is_refused_with_its_bytes() {
    let error = Memory::new(&spec(99_997, None), 1, &settings(999_999_999, 1, false)).unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with("`agent.replay.capacity` needs 400000000799984 bytes"), "{error}");
}

#[test]
fn recency_draws_half_of_a_batch_from_the_newest_steps_and_still_reaches_the_oldest() {
    for (recency, newest_share) in [(0.0, 0.5), (1.0, 0.25), (2.0, 0.125)] {
        let settings = ReplaySettings { recency, ..settings(400, 1, false) };
        let mut memory = Memory::new(&spec(1, None), 1, &settings).unwrap();
        history(1, 1_000).into_iter().for_each(|step| push(&mut memory, step));
        let drawn = sample(&memory, 20_000).observations;
        let newest = drawn.iter().filter(|&&index| index >= 1_000.0 - 400.0 * newest_share).count();
        assert!((9_700..10_300).contains(&newest), "{newest} at a recency of {recency}");
        assert_eq!(drawn.into_iter().reduce(f32::min), Some(600.0));
    }
}
