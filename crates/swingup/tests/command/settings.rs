//! Settings as people type them, and the refusal of those that make no sense.

use serde_json::json;

use crate::place::{Place, SMALL, ppo};

const PLAIN: &str = "algorithm = \"ppo\"\nenv = \"pendulum\"\npreset = false\nsteps = 1000000\n\n\
    [agent]\ngamma = 1.0\nobjective = \"fixed-kl\"\n\n[network]\nhidden = [100, 20]\n";

#[test]
fn every_spelling_of_a_file_means_the_same() {
    let place = Place::new();
    let read = |bytes: &[u8]| {
        place.write("my settings.toml", bytes);
        place.json("config 'my settings.toml'")
    };
    let plain = read(PLAIN.as_bytes());
    assert_eq!((&plain["steps"], &plain["agent"]["gamma"]), (&1_000_000.into(), &1.0.into()));
    for (usual, other) in [
        ("algorithm", "\u{feff}algorithm"),
        ("\n", "\r\n"),
        ("1000000", "1e6"),
        ("1000000", "1_000_000"),
        ("1.0", "1"),
        ("100,", "1e2,"),
        ("ppo", "PPO"),
        ("pendulum", "PENDULUM-V1"),
        ("fixed-kl", "Fixed_KL"),
        ("gamma", "Gamma"),
        ("[agent]", "[Agent]"),
    ] {
        assert_eq!(read(PLAIN.replace(usual, other).as_bytes()), plain, "{other:?}");
    }
    // As PowerShell's `>` writes it.
    let wide = [0xfeff].into_iter().chain(PLAIN.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_eq!(read(&Vec::from_iter(wide)), plain);

    let options = "--set preset=False --set Agent.Gamma=1 --set agent.objective=FIXED-KL \
        --set 'network.hidden = [100, 20]'";
    for steps in ["1e6", "1_000_000"] {
        assert_eq!(place.json(&format!("config Ppo Pendulum-v1 --steps {steps} {options}")), plain);
    }
}

#[test]
fn paths_may_have_spaces() {
    let place = Place::new();
    let train = format!("train {} --steps 100 --out 'my runs/première run'", ppo());
    place.succeeds(&train);
    let quote = if cfg!(windows) { '"' } else { '\'' };
    place.run(&train).expect(0, &[&format!("swingup resume {quote}my runs/première run{quote}")]);
    place.succeeds("resume 'my runs/première run' --steps 200");
    place.succeeds("eval 'my runs/première run' --episodes 1");
    place.succeeds(&format!(
        "train {} --steps 100 --init 'my runs/première run' --out 'my runs/next'",
        ppo()
    ));
    place.succeeds("report 'my runs' --out 'my page.html'");
}

#[test]
fn the_output_of_config_and_a_runs_own_settings_rerun_it() {
    let (place, settings) =
        (Place::new(), format!("{} --steps 100 --seed 4 --set agent.gamma=0.97", ppo()));
    place.write("printed.toml", place.succeeds(&format!("config {settings}")).stdout);
    place.succeeds(&format!("train {settings} --out first"));
    place.succeeds("train printed.toml --out second");
    place.succeeds("train first/config.toml --out third");
    place.assert_same_policy("first", "second");
    place.assert_same_policy("first", "third");
    assert_eq!(place.read("first/config.toml"), place.read("third/config.toml"));
}

/// Each is refused with its words, before any folder is made.
#[track_caller]
fn assert_refused(cases: &[(&str, &[&str])]) {
    let place = Place::new();
    for (arguments, words) in cases {
        place.refuses(&format!("train {arguments} --set preset=false"), words);
        assert!(!place.path("runs").exists());
    }
}

#[test]
fn a_misspelt_name_is_refused_with_a_suggestion() {
    assert_refused(&[
        ("ppo cartpole --set agent.gama=0.5", &["`agent.gama`", "did you mean `agent.gamma`"]),
        ("ppo cartpole --set gama=0.5", &["`gama`", "did you mean `agent.gamma`"]),
        ("ppo cartpole --set agnet.gamma=0.5", &["agnet", "did you mean `agent.gamma`"]),
        ("ppo cartpole --set netwrok.hidden=[8]", &["netwrok", "did you mean `network.hidden`"]),
        ("ppo cartpole --set env.maxsteps=9", &["did you mean `env.max_steps`"]),
        ("ppo cartpole --set agent.dueling=true", &["`agent.dueling`", "of ppo", "dqn"]),
        ("ppo cartpole --set network.activation=rleu", &["network.activation", "relu"]),
        ("pppo cartpole", &["pppo", "did you mean `ppo`"]),
        ("ppo cartpol", &["cartpol", "did you mean `cartpole`"]),
        ("ppo", &["env", "must be set"]),
        ("missing.toml", &["missing.toml"]),
    ]);
}

#[test]
fn a_value_out_of_range_or_past_a_limit_is_refused_with_the_range() {
    assert_refused(&[
        ("ppo cartpole --set agent.gamma=1.5", &["agent.gamma", "from 0 to 1"]),
        ("ppo cartpole --set agent.gamma=nan", &["agent.gamma", "from 0 to 1"]),
        ("ppo cartpole --set agent.gamma=0,9", &["agent.gamma", "a number"]),
        ("ppo cartpole --set agent.learning_rate=0", &["agent.learning_rate", "above 0"]),
        ("ppo cartpole --set workers=2.5", &["workers", "whole number"]),
        ("ppo cartpole --set workers=1e6", &["workers", "65536"]),
        ("ppo cartpole --set network.hidden=[1e6]", &["network.hidden", "16384"]),
        ("ppo cartpole --set network.hidden=[16384,16384,16384]", &["268435456 parameters"]),
        ("ppo cartpole --set workers=6e4 --set agent.rollout=1e6", &["agent.rollout", "limit"]),
        ("ppo cartpole --threads 1e6", &["--threads", "1024"]),
        ("ppo cartpole --steps 0", &["--steps"]),
        ("ppo cartpole --steps 10", &["first rollout", "10"]),
        ("dqn cartpole --set agent.replay.capacity=1e12", &["agent.replay.capacity", "1073741824"]),
        ("dqn cartpole --steps 1e4 --set agent.replay.warm_up=5e4", &["warm-up", "50000", "10000"]),
    ]);
}

#[test]
fn an_unsuitable_algorithm_is_refused_with_those_that_suit() {
    assert_refused(&[
        ("dqn pendulum", &["dqn needs one discrete action", "these would work", "td3"]),
        ("td3 cartpole", &["td3 needs continuous actions", "these would work", "dqn"]),
        ("q-learning cartpole", &["discrete observation", "these would work", "ppo"]),
    ]);
}

#[test]
fn numbers_are_read_as_typed_and_stored_exactly() {
    let place = Place::new();
    let settings = place.json(
        "config dqn cartpole --set agent.gamma=.9 --set agent.epsilon={from=1.,to=.1,steps=10} \
         --set agent.replay.updates_per_step=0.30000001192092896",
    );
    assert_eq!(settings["agent"]["gamma"], 0.9);
    assert_eq!(settings["agent"]["epsilon"], json!({ "from": 1.0, "to": 0.1, "steps": 10 }));
    // An `f64` that happens to be the widened `f32` 0.3.
    assert_eq!(settings["agent"]["replay"]["updates_per_step"], f64::from(0.3_f32));
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let (place, key) = (Place::new(), |words: usize| "a.".repeat(words) + "a");
    // The parser allows up to 80 words in a key, and up to 80 tables inside each other.
    let tables = format!("{}b = 1{}", format!("{} = {{", key(20)).repeat(78), "}".repeat(78));
    let lists = format!("a = {}{}", "[".repeat(9_999), "]".repeat(9_999));
    for line in
        [&format!("'{}' = [1]", key(200_000)), &format!("{} = [1]", key(200_000)), &tables, &lists]
    {
        place.write("plan.toml", format!("algorithm = 'dqn'\nenv = 'cartpole'\n[grid]\n{line}"));
        place.refuses("sweep plan.toml", &["plan.toml", "nested past the limit"]);
    }
    for option in [&format!("{}=1", key(9_999)), &tables, &lists] {
        place.refuses(&format!("config dqn cartpole --set '{option}'"), &["nested past the limit"]);
    }
}

/// On each line: a run, a setting that has no effect in it, and the change that gives it one.
const NO_EFFECT: &str = "\
    dqn cartpole | agent.replay.priority_exponent=0.6 | agent.replay.prioritized=true
    td3 pendulum | agent.replay.importance_exponent.to=0.9 | agent.replay.prioritized=true
    sac pendulum | agent.replay.priority_floor=0.1 | agent.replay.prioritized=true
    dqn cartpole --set agent.replay.warm_up=0 | agent.replay.warm_up_actions=policy | agent.replay.warm_up=9
    ppo cartpole | Agent.KL-weight=2 | agent.objective=fixed-kl
    ppo cartpole --set agent.objective=adaptive-kl | agent.clip=0.1 | agent.objective=clipped
    ppo cartpole --set agent.shared_trunk=true | agent.critic_learning_rate=0.1 | agent.shared_trunk=false
    a2c cartpole --set agent.optimizer.kind=sgd | agent.optimizer.beta1=0.5 | agent.optimizer.kind=adam
    a2c cartpole --set agent.optimizer.kind=sgd | agent.optimizer.epsilon=0.1 | agent.optimizer.kind=rmsprop
    a3c cartpole | agent.optimizer.rmsprop_decay=0.5 | agent.optimizer.kind=rmsprop
    ppo cartpole | agent.value_weight=0.25 | agent.shared_trunk=true
    a2c cartpole | agent.target.tau=0.5 | agent.target_critic=true
    a3c cartpole --set agent.worker_entropy_weights=[0.1] | agent.entropy_weight=0.2 | agent.worker_entropy_weights=[]
    a3c cartpole | batches=2 | algorithm=a2c
    trpo cartpole | agent.gaussian.initial_deviation=0.5 | env=pendulum
    reinforce cartpole | agent.baseline_value=3 | agent.baseline=constant
    reinforce cartpole | agent.baseline_rate=0.5 | agent.baseline=moving-average
    reinforce cartpole --set agent.baseline=none | agent.critic_learning_rate=0.1 | agent.baseline=learned
    ddpg pendulum | agent.noise.theta=0.5 | agent.noise.kind=ornstein-uhlenbeck
    ddpg pendulum | agent.target_noise_clip=0.1 | agent.target_noise=0.2
    maddpg spread | agent.ensemble_size=2 | agent.ensembles=[all]
    maddpg spread | agent.inferred_entropy_weight=0.1 | agent.infer_policies=true
    maddpg spread | agent.noise.deviation=0.5 | env.continuous=true
    sac pendulum | agent.discrete_entropy_share=0.6 | env=cartpole
    dqn cartpole --set agent.replay.prioritized=true | agent.replay.recency=1 | agent.replay.prioritized=false
    sac pendulum --set agent.learn_temperature=false | agent.target_entropy=-2 | agent.learn_temperature=true
    soft-q cartpole | agent.particles=4 | env=pendulum
    sarsa frozen-lake | network.hidden=[8] | algorithm=dqn
    dqn frozen-lake | network.normalize_observations=true | env=cartpole
    dqn cartpole --set network.hidden=[] | network.activation=tanh | network.hidden=[8]
    dqn cartpole --set eval.every=0 | eval.stop_at=475 | eval.every=100";

#[test]
fn a_given_setting_that_has_no_effect_is_refused() {
    let place = Place::new();
    for line in NO_EFFECT.lines() {
        let [run, setting, change] = Vec::from_iter(line.split(" | ")).try_into().unwrap();
        let settings = format!("{run} --set preset=false --set {setting}");
        let key = setting.split('=').next().unwrap().to_lowercase().replace('-', "_");
        place.refuses(&format!("train {settings}"), &[&format!("`{key}` has no effect")]);
        assert!(!place.path("runs").exists());
        let changed = place.run(&format!("config {settings} --set {change}"));
        assert!(changed.code == Some(0), "{settings}: {}", changed.stderr);
    }
}

#[test]
fn a_rust_program_is_refused_a_field_that_has_no_effect() {
    use swingup::prelude::*;

    let refusal = |result: swingup::Result<Run>| result.unwrap_err().to_string();
    let ppo = Trainer::new(Ppo { kl_weight: 2.0, ..Ppo::default() }, CartPole::default);
    assert!(refusal(ppo.train(1_000)).contains("`agent.kl_weight` has no effect"));
    let snapshots = Trainer::new(Random {}, CartPole::default)
        .configure(|settings| settings.checkpoint.snapshot_every = 10);
    assert!(refusal(snapshots.train(20)).contains("the run has no folder"));
}

#[test]
fn a_setting_with_no_effect_passes_where_the_user_did_not_ask_for_one() {
    let place = Place::new();
    let shared = "algorithm = 'dqn'\nenv = 'cartpole'\npreset = false\nagent.replay.priority_exponent = 0.9\n";
    place.write("useless.toml", shared);
    place.refuses("config useless.toml", &["has no effect"]);
    place.refuses("sweep useless.toml --prepare", &["has no effect"]);

    // An option turns off what a file has tuned.
    place.write("tuned.toml", format!("{shared}agent.replay.prioritized = true"));
    let complete = place.succeeds("config tuned.toml --set agent.replay.prioritized=false").stdout;
    // A complete file lists every setting, and is told only of those that are not defaults.
    place.write("complete.toml", complete);
    let warnings = place.run("config complete.toml").expect(0, &["priority_exponent"]).stderr;
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    place.refuses("config complete.toml --set agent.replay.priority_floor=1", &["has no effect"]);
    // Only some variants use what they all share.
    place.write("plan.toml", format!("{shared}grid.agent.replay.prioritized = [false, true]"));
    place.succeeds("sweep plan.toml --prepare");
    place.succeeds("sweep plan.toml --prepare --only prioritized=false");
    place.succeeds("config ppo cartpole --set agent.gaussian.sde_steps=0");
    place.write("listed.toml", shared.replace("0.9", "0.6"));
    place.succeeds("config listed.toml");
}

#[test]
fn a_run_stores_what_auto_came_to() {
    let place = Place::new();
    let train = |settings: &str, out: &str| {
        let small = "--threads 1 --set preset=false --set eval.every=0 --set eval.final_episodes=0";
        format!("train {settings} {small} --steps 60 --out {out}")
    };
    let stored = |settings: &str, out: &str| {
        place.succeeds(&train(settings, out));
        place.run(&train(settings, out)).expect(0, &["finished already"]);
        let text = String::from_utf8(place.read(&format!("{out}/config.toml"))).unwrap();
        json!(text.parse::<toml::Table>().unwrap())
    };
    let images = stored("a2c catch --set workers=12 --set agent.rollout=5", "images");
    assert_eq!((&images["batches"], &images["network"]["hidden"]), (&json!(3), &json!([64, 64])));
    let convolution = json!({ "filters": 16, "size": 3, "stride": 1, "padding": 0 });
    assert_eq!(images["network"]["convolutions"], json!([convolution]));

    let sac = "sac pendulum --set agent.replay.warm_up=58";
    assert_eq!(
        stored(&format!("{sac} --set network.hidden=[4]"), "sac")["agent"]["target_entropy"],
        -1.0
    );
    // "auto" does not pass for whatever another run was given.
    place.refuses(&train(sac, "sac"), &["`network.hidden` is [4], not [64, 64]"]);
}

#[test]
fn a_run_whose_step_size_has_fallen_to_0_is_not_lengthened() {
    for (algorithm, key, schedule) in [
        ("ppo", "agent.learning_rate", "{from=0.01,to=0,steps=64}"),
        ("a2c", "agent.learning_rate", "{from=0.01,factor=0.5}"),
        ("trpo", "agent.max_kl", "{from=0.01,to=0,steps=50}"),
    ] {
        let place = Place::new();
        let train =
            format!("train {algorithm} cartpole {SMALL} --set workers=1 --set agent.rollout=8");
        place.succeeds(&format!("{train} --set {key}={schedule} --steps 64 --out spent"));
        let settings = place.read("spent/config.toml");
        for length in ["--steps 128", "--episodes 99"] {
            place.refuses(&format!("resume spent {length}"), &[key, "has fallen to 0", "init"]);
        }
        assert_eq!(place.read("spent/config.toml"), settings);
        place.run("resume spent").expect(0, &["finished already"]);

        place.succeeds(&format!(
            "{train} --set {key}={{from=0.01,to=0,steps=128}} --steps 64 --out early"
        ));
        place.succeeds("resume early --steps 128");
    }
}

#[test]
fn a_schedule_may_last_the_whole_run_and_stays_when_that_is_lengthened() {
    use swingup::prelude::*;

    let place = Place::new();
    let rate = |options: &str| {
        place.json(&format!("config ppo cartpole {options}"))["agent"]["learning_rate"].clone()
    };
    let own = "--set agent.learning_rate={from=0.5,to=0.25,steps=\\'auto\\'}";
    assert_eq!(
        rate(&format!("{own} --steps 7000")),
        json!({ "from": 0.5, "to": 0.25, "steps": 7000 })
    );
    assert_eq!(rate(&format!("{own} --episodes 9")), 0.5);
    assert_eq!(rate("--steps 1e6"), json!({ "from": 2e-4, "to": 1e-5, "steps": 1_000_000 }));

    // A program's defaults are fitted like the command's, and to the length that the run began with.
    let trainer = || Trainer::new(Ppo::default(), CartPole::default).threads(1);
    trainer().out(place.path("program")).train(1_000).unwrap();
    trainer().resume(place.path("program"), 3_000).unwrap();
    place.succeeds("train ppo cartpole --steps 1000 --threads 1 --out command");
    place.succeeds("resume command --steps 3000");
    place.assert_same_policy("program", "command");
    assert!(place.text("program/config.toml").contains("to = 0.00005, steps = 1000 }"));
}
