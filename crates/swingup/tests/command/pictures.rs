//! `play` and `check`, and the animations and curves that runs leave.

use crate::place::{Place, ppo, small_without_network};

const BUILT_IN: &str = "pendulum cartpole acrobot mountain-car mountain-car-continuous cliff-walking \
    frozen-lake catch taxi knapsack cartpole-no-velocity pendulum-no-velocity \
    mountain-car-continuous-no-velocity bit-flip point-goal \
    spread speaker-listener adversary tag push crypto";

#[test]
fn every_environment_passes_the_checker_and_plays() {
    let place = Place::new();
    for env in BUILT_IN.split_whitespace() {
        assert_eq!(place.json(&format!("check {env}"))["faults"], serde_json::json!([]), "{env}");
        let small = small_without_network();
        place.succeeds(&format!("train random {env} {small} --steps 30 --out {env}"));
        assert!(place.read(&format!("{env}/policy.gif")).starts_with(b"GIF89a"), "{env}");
        assert!(place.text(&format!("{env}/report.html")).contains("data:image/gif"), "{env}");
    }
    assert_eq!(place.json("check simple_tag_v4 --set env.continuous=true")["passed"], true);
    place.refuses("check tag --set env.agents=65", &["`env.agents` is 65"]);
}

#[test]
fn a_seed_fixes_the_animation() {
    let place = Place::new();
    place.succeeds(&format!("train {} --steps 64 --out run", ppo()));
    let [first, again, other] = [1, 1, 2].map(|seed| {
        place.succeeds(&format!("play run --seconds 1 --size 64 --seed {seed} --out a.gif"));
        place.read("a.gif")
    });
    assert!(first == again && first != other);
    assert_eq!(first[6..10], [64, 0, 64, 0]);
    place.refuses("play run --out run/policy.safetensors", &["ends in .gif"]);
    place.refuses("report run --out run/metrics.jsonl", &["ends in .html"]);
}

#[test]
fn a_sweep_animates_its_first_seed_and_a_page_keeps_no_stale_curve() {
    let place = Place::new();
    place.write("plan.toml", "algorithm = 'random'\nenv = 'cartpole'\n[variants.only]");
    let small = small_without_network();
    place.succeeds(&format!("sweep plan.toml {small} --steps 100 --seeds 2 --out all"));
    let has_gif = |seed| place.path(&format!("all/only/seed-{seed}/policy.gif")).exists();
    assert_eq!([1, 2].map(has_gif), [true, false]);
    assert!(place.text("all/report.html").contains("data:image/gif"));
    assert!(place.text("all/report-curves/eval_return-steps.svg").contains(">only<"));

    place.succeeds(&format!("train {} --steps 64 --set eval.every=0 --out blind", ppo()));
    place.succeeds("report blind --out all/report.html");
    assert!(!place.path("all/report-curves/eval_return-steps.svg").exists());
    assert!(place.text("all/report-curves/curves.csv").contains("ppo on pendulum,return,steps"));
}
