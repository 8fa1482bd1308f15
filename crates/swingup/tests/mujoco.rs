//! The command on MuJoCo's tasks, in builds with the feature and without.

#[allow(dead_code, reason = "the other tests of the command use the rest")]
#[path = "command/place.rs"]
mod place;

use place::Place;

#[cfg(not(feature = "mujoco"))]
#[test]
fn a_build_without_it_says_what_to_run() {
    let place = Place::new();
    for command in ["train a3c ant", "train sac Hopper-v5", "sweep a2c-ant", "bench ppo-cheetah"] {
        place.refuses(command, &["cargo xtask setup mujoco", "--features mujoco"]);
    }
    assert!(!place.path("runs").exists());
}

#[cfg(feature = "mujoco")]
mod with_the_feature {
    use swingup::envs::mujoco::{Humanoid, Model, Outcome, Physics, Simulation, Task};
    use swingup::prelude::*;
    use swingup::{Config, Error, Registry};

    use super::Place;
    use super::place::SMALL;

    const TASKS: [&str; 5] = ["HalfCheetah-v5", "hopper", "walker2d", "ant", "humanoid"];

    #[test]
    fn runs_resume_to_the_same_bits_on_any_threads() {
        for env in TASKS {
            let place = Place::new();
            let train = format!("train a2c {env} {SMALL} --set workers=2");
            place.succeeds(&format!("{train} --steps 200 --out straight"));
            // Both workers stop late in an episode, when their feet are on the ground.
            place.succeeds(&format!("{train} --steps 84 --out run"));
            let reply = place.succeeds("resume run --steps 200 --threads 2");
            assert!(!reply.stderr.contains("MuJoCo"), "{}", reply.stderr);
            place.assert_same_policy("run", "straight");
            assert!(place.json("eval run --episodes 1")["mean_return"].is_f64());
        }
    }

    #[test]
    fn the_binary_finds_the_library_unaided() {
        let mut command = std::process::Command::new(super::place::BINARY);
        assert!(command.env_clear().arg("list").output().unwrap().status.success());
    }

    #[test]
    fn every_preset_builds() {
        let registry = Registry::built_in();
        for algorithm in ["a2c", "a3c", "ppo", "trpo", "ddpg", "td3", "sac"] {
            // DDPG has a preset only for the first.
            for env in if algorithm == "ddpg" { &TASKS[..1] } else { &TASKS } {
                let pair = format!("algorithm = '{algorithm}'\nenv = '{env}'\n");
                let [tuned, plain] = ["", "preset = false"]
                    .map(|rest| Config::parse(&registry, &(pair.clone() + rest)).unwrap());
                assert!(tuned.to_toml().unwrap() != plain.to_toml().unwrap(), "{pair}");
                registry.session(&tuned).unwrap();
            }
        }
    }

    #[test]
    fn stepping_allocates_nothing() {
        let (mut env, mut rng) = (Humanoid::env(), swingup::core::Stream::new(1).rng());
        let mut observation = [0.0; 348];
        let counts = allocation_counter::measure(|| {
            env.reset(&mut rng, &mut observation).unwrap();
            env.step(&[0.1; 17], &mut rng, &mut observation).unwrap();
        });
        assert_eq!(counts.count_total, 0);
    }

    #[test]
    fn a_blow_up_ends_the_run_as_an_error_of_its_environment() {
        struct Endure;
        impl Task for Endure {
            fn outcome(&self, _: &Physics, _: f64) -> Outcome {
                Outcome { reward: 1.0, terminated: false }
            }
        }
        // The spring is far too stiff for the time step.
        let xml = "<mujoco><worldbody><body><joint name='j' type='slide' stiffness='2e6'/>
            <geom size='0.1' mass='1'/></body></worldbody>
            <actuator><motor joint='j' ctrlrange='-1 1'/></actuator></mujoco>";
        let model = Model::parse(xml).unwrap();
        let trainer = Trainer::new(A2c::default(), move || Simulation::new(&model, Endure));
        match trainer.train(1_000) {
            Err(error @ Error::Env { .. }) => assert!(error.to_string().contains("blew up")),
            other => panic!("{:?}", other.map(|run| run.summary().steps)),
        }
    }
}
