//! What `train`, `eval`, `act`, `list`, `bench` and `report` print.

use serde_json::Value;

use crate::place::{Place, dqn, ppo};

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

#[test]
fn train_resume_and_bench_count_steps_updates_and_seconds() {
    let place = Place::new();
    let bench = "bench ppo-small --steps 128 --set workers=2 --set agent.rollout=16 \
        --set agent.epochs=2 --set agent.batch_size=32";
    let train = format!("train {} --steps 64 --out run", ppo());
    for (command, steps) in [(&*train, 64), ("resume run --steps 96", 96), (bench, 128)] {
        let summary = place.json(command);
        assert_eq!((&summary["steps"], &summary["updates"]), (&steps.into(), &(steps / 16).into()));
        let [seconds, speed] =
            ["train_seconds", "steps_per_second"].map(|key| summary[key].as_f64().unwrap());
        assert!((seconds * speed - f64::from(steps)).abs() < 1e-6);
    }
    assert!(!place.path("runs").exists());
    place.refuses("bench ppo-smal", &["did you mean `ppo-small`"]);
}

#[test]
fn a_run_can_be_measured_in_episodes() {
    let place = Place::new();
    let train = format!("train {} --episodes 12 --out run", dqn());
    assert_eq!(place.json(&train)["episodes"], 12);
    assert_eq!(place.json("resume run --episodes 20")["episodes"], 20);
    place.refuses("resume run --episodes 15", &["20 episodes already"]);
}

#[test]
fn eval_is_fixed_by_its_seed_and_follows_its_options() {
    let place = Place::new();
    place.succeeds(&format!("train {} --steps 100 --out run", ppo()));
    let eval = |options: &str| place.json(&format!("eval run --episodes 31 {options}"));
    let plain = eval("");
    let returns = numbers(&plain["returns"]);
    let near = |found: &Value, expected: f64| (found.as_f64().unwrap() - expected).abs() < 1e-9;
    assert!(returns.len() == 31 && near(&plain["mean_return"], returns.iter().sum::<f64>() / 31.0));
    assert_eq!(place.json("eval run/policy.safetensors --episodes 31"), plain);
    assert_ne!(eval("--seed 1"), plain);
    assert_ne!(eval("--sample"), plain);
    // The policy remembers the time limit that it was trained with.
    assert!(near(&plain["mean_length"], 23.0));
    assert!(near(&eval("--set env.max_steps=5")["mean_length"], 5.0));
    assert!(place.succeeds("eval run").stdout.starts_with("mean return -"));
    place.refuses("eval run --set agent.gamma=0.5", &["only `env.` settings"]);
    place.refuses("eval run --set env.name=cartpole", &[]);
}

#[test]
fn act_gives_the_action_with_what_lies_behind_it() {
    let place = Place::new();
    place.succeeds(&format!("train {} --steps 100 --out dqn", dqn()));
    let answer = place.json("act dqn --obs=-0.1,0,0.2,1e-3");
    let (values, action) =
        (numbers(&answer["action_values"]), answer["action"].as_u64().unwrap() as usize);
    assert!(values[action] > values[1 - action] && answer["value"] == values[action]);
    assert_eq!(place.json("act dqn --obs '[-0.1, 0, 0.2, 0.001]'"), answer);
    place.refuses("act dqn --obs=1,0", &["2 entries", "should have 4"]);
    place.refuses("act dqn --obs=1,0,nan,0", &["entry 2 is NaN"]);

    place.succeeds(&format!(
        "train {} --steps 100 --out ppo",
        ppo().replace("pendulum", "cartpole")
    ));
    let answer = place.json("act ppo --obs=0,0,0.1,0");
    let (shares, action) =
        (numbers(&answer["probabilities"]), answer["action"].as_u64().unwrap() as usize);
    assert!(shares[action] > 0.5 && (shares[0] + shares[1] - 1.0).abs() < 1e-6);
}

#[test]
fn everything_that_list_names_can_be_used() {
    let place = Place::new();
    let (list, text) = (place.json("list"), place.succeeds("list").stdout);
    let names = |group: &str| -> Vec<String> {
        let names: Vec<_> = list[group].as_object().unwrap().keys().cloned().collect();
        assert!(!names.is_empty() && names.iter().all(|name| text.contains(name)), "{group}");
        names
    };
    assert!(
        names("algorithms").contains(&"a3c".into())
            && names("experiments").contains(&"a3c-pendulum".into())
    );
    let is_built = |env: &str| {
        cfg!(feature = "mujoco")
            || !["half-cheetah", "hopper", "walker2d", "ant", "humanoid"].contains(&env)
    };
    for env in names("environments") {
        if !is_built(&env) {
            place.refuses(&format!("config random {env}"), &["cargo xtask setup mujoco"]);
            continue;
        }
        assert_eq!(place.json(&format!("config random {env}"))["env"]["name"], env);
    }
    for algorithm in names("presets") {
        for env in
            list["presets"][&algorithm].as_str().unwrap().split(", ").filter(|env| is_built(env))
        {
            place.succeeds(&format!("config {algorithm} {env}"));
        }
    }
}

#[test]
fn report_draws_every_run_below_its_folders() {
    let place = Place::new();
    place.succeeds(&format!("train {} --steps 100 --out runs/first", dqn()));
    place.succeeds(&format!("train {} --steps 100 --out runs/second", ppo()));
    assert_eq!(place.json("report runs --out page.html")["report"], "page.html");
    let page = String::from_utf8(place.read("page.html")).unwrap();
    assert!(["<svg", "dqn on cartpole", "ppo on pendulum"].iter().all(|part| page.contains(part)));
    place.refuses("report nowhere", &["nowhere"]);
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let place = Place::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = place.succeeds(&format!("completions {shell}")).stdout;
        assert!(["swingup", "sweep", "first-seed"].iter().all(|word| script.contains(word)));
    }
    place.refuses("completions csh", &["bash"]);
}
