//! Speed on one core over shapes, environment copies and algorithms, as a share of that core's
//! peak and beside the candle backend. Prints Markdown tables.

use std::hint::black_box;
use std::time::Instant;

use swingup::core::{Executor, Stream, Task};
use swingup::nn::{Input, ModelBuilder, OptimizerSettings, arithmetic_done, peak_arithmetic};
use swingup::prelude::*;
use swingup::runner::RunOptions;
use swingup::{Config, Error, Registry, Result};

const WIDTHS: [&[usize]; 6] =
    [&[30, 30], &[64, 64], &[100, 100], &[256, 256], &[400, 300], &[1024, 1024]];
const BATCHES: [usize; 6] = [1, 8, 64, 256, 1024, 4096];
const INPUTS: [(usize, Activation); 4] = [
    (3, Activation::Relu),
    (17, Activation::Tanh),
    (105, Activation::Tanh),
    (376, Activation::Relu),
];
/// The algorithms that are timed on continuous actions.
const CONTINUOUS: [&str; 7] = ["dpg", "ddpg", "td3", "d4pg", "sac", "tqc", "crossq"];

/// Units of work in a second, and floating-point operations in a second.
struct Speed(f64, f64);

fn main() -> Result<()> {
    let peak = peak_arithmetic();
    println!(
        "Peak of one core: {:.0} GFLOP/s. Cells are its share, and the speed over candle's.",
        peak / 1e9
    );
    let cell = |time: &dyn Fn(Backend) -> Result<Speed>| {
        let (fused, candle) = (time(Backend::Fused)?, time(Backend::Candle)?);
        Result::<_>::Ok((
            fused.0,
            format!("{:.0}%, {:.1}×", 100.0 * fused.1 / peak, fused.0 / candle.0),
        ))
    };

    for (inputs, activation) in INPUTS {
        heading(
            &format!("{inputs} inputs, {activation:?}; batch"),
            &BATCHES.map(|rows| rows.to_string()),
        );
        for hidden in WIDTHS {
            let network = |backend| NetworkSettings {
                hidden: hidden.to_vec().into(),
                activation,
                backend,
                ..NetworkSettings::default()
            };
            let cells = BATCHES
                .iter()
                .map(|&rows| Ok(cell(&|backend| time_update(&network(backend), inputs, rows))?.1));
            println!(
                "| {}×{} | {} |",
                hidden[0],
                hidden[1],
                cells.collect::<Result<Vec<_>>>()?.join(" | ")
            );
        }
    }

    let registry = Registry::built_in();
    let copies = [1, 4, 16, 64, 256, 1024];
    heading("Defaults; copies", &copies.map(|copies| copies.to_string()));
    for algorithm in registry
        .algorithm_names()
        .filter(|name| !["q-learning", "sarsa", "bc", "random", "idle"].contains(name))
    {
        let is_continuous = CONTINUOUS.contains(&algorithm);
        let env = if is_continuous { "pendulum" } else { "cartpole" };
        let time = |copies| cell(&|backend| time_run(&registry, algorithm, env, copies, backend));
        let cells = copies.iter().map(|&copies| {
            time(copies).map(|(rate, cell)| format!("{:.0}k/s, {cell}", rate / 1e3))
        });
        println!("| {algorithm} | {} |", cells.collect::<Result<Vec<_>>>()?.join(" | "));
    }

    let run = Trainer::new(Ppo::default(), Pendulum::default).train(10_000)?;
    let mut policy = run.policy().clone();
    let rate = repeat(|count| {
        policy.act(black_box(&[1.0, 0.0, (count % 7) as f32])).map(|action| _ = black_box(action))
    })?
    .0;
    println!("\n`Policy::act` on a 2×64 network: {:.0} ns", 1e9 / rate);
    Ok(())
}

fn heading(title: &str, columns: &[String]) {
    println!("\n| {title} | {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len() + 1));
}

/// The calls in a second, and the number made.
fn repeat(mut call: impl FnMut(u64) -> Result<()>) -> Result<(f64, u64)> {
    call(0)?;
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed().as_secs_f64() < 0.04 {
        let calls = count / 4 + 1;
        (count..count + calls).try_for_each(&mut call)?;
        count += calls;
    }
    Ok((count as f64 / start.elapsed().as_secs_f64(), count + 1))
}

/// A forward pass, a backward pass and a step of Adam.
fn time_update(network: &NetworkSettings, inputs: usize, rows: usize) -> Result<Speed> {
    let spec = EnvSpec {
        observations: Space::unbounded(inputs),
        actions: Space::discrete(2),
        max_steps: None,
    };
    let (task, optimizer) = (Task { spec, workers: 1, seed: 0 }, OptimizerSettings::default());
    let network = NetworkSettings { init: swingup::nn::Init::FanIn, ..network.clone() };
    let mut model =
        ModelBuilder::new(&task, &network, &optimizer).outputs(4, 0).build("model", 1e-7.into())?;
    let mut rng = Stream::new(0).rng();
    let observations: Vec<f32> = (0..rows * inputs).map(|_| rng.normal()).collect();
    let before = arithmetic_done();
    let (rate, count) = repeat(|_| {
        model.forward(Input::new(&observations), Executor::SERIAL)?;
        model.loss(|_, outputs, slopes| {
            slopes.copy_from_slice(outputs);
            0.0
        });
        model.descend(0, Executor::SERIAL)
    })?;
    drop(model);
    Ok(Speed(rate, rate * (arithmetic_done() - before) as f64 / count as f64))
}

/// A whole run, doubled in length until its updates have taken a measurable time.
fn time_run(
    registry: &Registry,
    algorithm: &str,
    env: &str,
    copies: usize,
    backend: Backend,
) -> Result<Speed> {
    let mut extra = 100;
    loop {
        let session = |steps: u64| {
            let settings = format!(
                "algorithm = '{algorithm}'\nenv = '{env}'\npreset = false\nsteps = {steps}\nworkers = {copies}\n\
                 network.backend = '{backend:?}'\neval = {{ every = 0, final_episodes = 0 }}"
            );
            registry.session(&Config::parse(registry, &settings)?)
        };
        let warm_up = session(1 << 40)?.warm_up();
        let (before, options) =
            (arithmetic_done(), RunOptions { threads: 1, ..RunOptions::default() });
        let outcome = session(warm_up + extra).and_then(|session| session.run(options));
        extra *= 2;
        let summary = match outcome {
            // A run that is too short for an update is refused.
            Err(Error::Invalid(_)) if extra < 1 << 24 => continue,
            outcome => outcome?.summary,
        };
        if summary.train_seconds > 0.05 {
            let operations = (arithmetic_done() - before) as f64;
            return Ok(Speed(
                (summary.steps - warm_up) as f64 / summary.train_seconds,
                operations / summary.train_seconds,
            ));
        }
    }
}
