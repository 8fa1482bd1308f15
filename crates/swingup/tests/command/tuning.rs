//! Searches: what they find, prune and refuse, and running one again.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::place::Place;

/// Every CartPole episode lasts eight steps or more, so the score is the time limit.
const LIMITS: &str = "tune a2c cartpole --steps 600 --seeds 2 --set preset=false --set network.hidden=[4] \
    --set env.max_steps=2 --set eval.every=80 --set eval.episodes=1 --set eval.final_episodes=1 \
    --space env.max_steps={low=1,high=7}";

fn trials(result: &Value) -> &[Value] {
    result["trials"].as_array().unwrap()
}

#[test]
fn a_search_prunes_the_poor_trials_and_ends_with_a_file_that_trains_the_best() {
    let place = Place::new();
    let result = place.json(&format!("{LIMITS} --trials 24 --threads 1"));
    assert_eq!(result["changes"], json!({ "env.max_steps": 7 }));
    assert_eq!([&result["score"], &result["default_score"]], [7.0, 2.0]);
    let pruned = Vec::from_iter(trials(&result).iter().filter(|trial| trial["state"] == "pruned"));
    assert!(!pruned.is_empty() && pruned.iter().all(|trial| trial["env.max_steps"] != 7));
    let number = pruned[0]["number"].as_u64().unwrap();
    let folder = format!("runs/tune-a2c-cartpole/trial-{number}/seed-{}", 1_000 + number);
    assert!((200..300).contains(&place.last_step(&folder)));

    // The finalists differ, and have seeds that no trial has had.
    let finalists = result["finalists"].as_array().unwrap();
    assert_eq!(
        BTreeSet::from_iter(finalists[1..].iter().map(|row| row["median"].to_string())).len(),
        3
    );
    let winner = result["best"].as_str().unwrap();
    assert!(place.path(&format!("runs/tune-a2c-cartpole/finalists/{winner}/seed-2")).exists());

    place.succeeds("train runs/tune-a2c-cartpole/best.toml --out best");
    assert!(place.text("best/summary.json").replace(' ', "").contains("\"score\":7.0"));
}

#[test]
fn the_defaults_win_if_nothing_beats_them() {
    let result =
        Place::new().json(&format!("{LIMITS} --set env.max_steps=7 --trials 3 --threads 2"));
    assert_eq!([&result["best"], &result["changes"]], [&json!("defaults"), &json!({})]);
}

#[test]
fn a_killed_search_goes_on_to_the_same_trials() {
    let (place, search) = (Place::new(), format!("{LIMITS} --trials 14 --threads 1"));
    place.start(&format!("{search} --out cut")).until(|| place.path("cut/trial-5").exists()).kill();
    let outline = |out: &str| -> Vec<_> {
        let result = place.json(&format!("{search} --out {out}"));
        trials(&result)
            .iter()
            .map(|trial| ["env.max_steps", "state"].map(|key| trial[key].clone()))
            .collect()
    };
    assert_eq!(outline("cut"), outline("whole"));
    let again = place.succeeds(&format!("{search} --out cut")).stderr;
    assert!(again.contains("skipped") && !again.contains("leading"), "{again}");
    for (change, word) in [
        ("--space agent.gamma=[0.5]", "another space"),
        ("--seed 1", "another seed"),
        ("--sampler random", "another sampler"),
        ("--set agent.gamma=0.5", "agent.gamma"),
    ] {
        place.refuses(&format!("{search} --out cut {change}"), &[word, "another folder"]);
    }
}

#[test]
fn a_search_by_the_clock_ends_and_stays_ended() {
    let (place, search) = (Place::new(), format!("{LIMITS} --minutes 0.005 --threads 2"));
    assert_eq!(place.json(&search)["trials"], place.json(&search)["trials"]);
}

#[test]
fn the_default_space_has_what_takes_effect_and_is_not_set() {
    let keys = |subject: &str| {
        let small =
            "--trials 1 --seeds 1 --steps 300 --set preset=false --set eval.final_episodes=1";
        let result = Place::new().json(&format!("tune {subject} {small}"));
        assert_ne!(trials(&result)[1]["state"], "failed", "{result}");
        BTreeSet::from_iter(trials(&result)[1].as_object().unwrap().keys().cloned())
    };
    let all = [
        keys("a2c pendulum"),
        keys("a3c cartpole --set agent.gamma=0.9"),
        keys("dqn cartpole --set agent.replay.warm_up=280"),
        keys("q-learning frozen-lake"),
    ];
    for (key, expected) in [
        ("agent.gamma", [true, false, true, true]),
        ("agent.gaussian.initial_deviation", [true, false, false, false]),
        ("agent.rollout", [true, true, false, false]),
        ("agent.replay.n_steps", [false, false, true, false]),
        ("network.hidden", [true, true, true, false]),
    ] {
        assert_eq!(all.each_ref().map(|keys| keys.contains(key)), expected, "{key}");
    }
}

#[test]
fn a_mistaken_search_is_refused_before_it_starts() {
    let place = Place::new();
    for (options, words) in [
        ("--space agent.gama=[0.9]", "agent.gamma"),
        ("--space agent.gamma={low=0.5,high=2}", "must be from 0 to 1"),
        ("--space agent.gamma={low=0.9,high=0.5}", "`low` below `high`"),
        ("--space agent.gamma={low=0.9}", "missing field `high`"),
        ("--space agent.gamma=0.9", "list of values"),
        ("--space agent.kl_weight=[2,3]", "has no effect"),
        ("--space steps=[10,20]", "cannot be searched"),
        ("--set eval.final_episodes=0", "need a score"),
        ("--trials 0", "`trials` is 0"),
        ("--minutes 0", "`minutes` is 0"),
    ] {
        place.refuses(&format!("tune ppo cartpole {options}"), &[words]);
    }
    place.refuses("tune random cartpole", &["no usual setting"]);
    assert!(!place.path("runs").exists());
}
