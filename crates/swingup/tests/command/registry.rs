//! Environments that a user's program or a host adds to the registry.

use std::sync::Arc;

use swingup::core::Copies;
use swingup::prelude::*;
use swingup::runner::{EnvFactory, RunOptions};
use swingup::{Config, Launch, Out, Registry, assignment};

use crate::place::Place;

#[test]
fn an_option_added_to_a_foreign_environment_makes_another_run() {
    let envs: EnvFactory = Arc::new(|copies| Ok(Box::new(Copies::new(copies, CartPole::default))));
    let registry = Registry::built_in().foreign_envs(move |_, _| Ok(Some(envs.clone())));
    let place = Place::new();
    let launch = |options: &str| {
        let settings = format!("algorithm = 'random'\nsteps = 50\nenv.name = 'theirs'\n{options}");
        let config = Config::parse(&registry, &settings)?;
        Launch::train(&registry, config, None, Out::Folder(place.path("run")))
    };
    launch("env.mass = 2").unwrap().run(RunOptions::default()).unwrap();
    assert!(launch("env.mass = 2").unwrap().is_finished());
    let error = launch("env.mass = 2\nenv.wind = true").err().unwrap().to_string();
    assert!(error.contains("`env.wind` is unset, not true"), "{error}");
}

#[test]
fn an_environment_replaces_one_that_has_its_name_in_any_spelling() {
    for names in [&["cartpole"], &["CartPole"], &["CartPole-v1"]] {
        let registry = Registry::built_in().env(names, Acrobot::default);
        let asked = vec![assignment("name", names[0].into())];
        let (envs, _) = registry.environment(None, asked).unwrap();
        assert_eq!(envs(1).unwrap().spec().observations.size(), 6, "{names:?}");
    }
}
