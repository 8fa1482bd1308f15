//! Runs that go wrong stop with the cause, and spoil nothing that was saved.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use swingup::Error;
use swingup::envs::probes::{Fault, Faulty};
use swingup::prelude::*;
use swingup::runner::{RunFolder, RunOptions};

use super::Verdict;
use crate::case::Task;
use crate::tools::{assert_says, in_folder, on_threads, stopped, weights};
use crate::{Case, Plan, Skip, Trial};

/// Four workers, of which worker 2 commits `fault` at its `step`; at step 0, never.
fn faulty(case: &Case, step: u64, fault: Fault) -> Plan {
    // The first copy only shows the spaces, and the workers' follow in order.
    let made = AtomicUsize::new(0);
    let due = move || if made.fetch_add(1, Relaxed) == 3 { step } else { 0 };
    let plan = match case.task() {
        Task::Pendulum => case.plan(move || Faulty::new(Pendulum::default(), due(), fault)),
        Task::CartPole => case.plan(move || Faulty::new(CartPole::default(), due(), fault)),
        Task::CliffWalking => case.plan(move || Faulty::new(CliffWalking::default(), due(), fault)),
        Task::Game { .. } | Task::Party { .. } | Task::Walk(_) => {
            unreachable!("faults are tried on plain tasks")
        }
    };
    plan.set("workers = 4; steps = 300; env.max_steps = 13; checkpoint.every = 70")
}

/// The run fails with `words`, and its checkpoint then leads to the weights of a healthy run.
fn assert_survives(case: &Case, step: u64, fault: Fault, words: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    assert_says(faulty(case, step, fault).run_with(in_folder(folder.path())), words);
    let healthy = faulty(case, 0, fault);
    let resumed = healthy.run_with(in_folder(folder.path())).unwrap();
    assert!(weights(&resumed.policy) == weights(&healthy.run().policy), "the weights differ");
}

pub fn a_dead_worker_is_named_with_its_cause(case: &Case) -> Verdict {
    let words = ["worker 2", "step 50", "a planned panic"];
    assert_survives(case, 50, Fault::Panic, &words);
    // The others must not wait for it, nor train on without it.
    let endless = faulty(case, 50, Fault::Panic).set("steps = 1_000_000_000");
    assert_says(endless.run_with(on_threads(3)), &words);
    Ok(())
}

pub fn checkpoints_keep_their_period_after_a_resume(case: &Case) -> Verdict {
    let (healthy, folder) = (faulty(case, 0, Fault::Error), tempfile::tempdir().unwrap());
    healthy.clone().set("steps = 80").run_with(in_folder(folder.path())).unwrap();
    // Fifty more steps of four workers take it to about step 280.
    assert_says(faulty(case, 50, Fault::Error).run_with(in_folder(folder.path())), &["planned"]);
    let at_once = RunOptions { stop: stopped(), ..in_folder(folder.path()) };
    let saved = healthy.run_with(at_once).unwrap().summary.steps;
    assert!((210..280).contains(&saved), "the last checkpoint is of step {saved}");
    Ok(())
}

pub fn an_impossible_number_stops_the_run_at_its_place(case: &Case) -> Verdict {
    let entry = if matches!(case.task(), Task::CliffWalking) { 0 } else { 2 };
    let says = |fault, cause: &str| {
        let run = faulty(case, 37, fault).run_with(on_threads(1));
        assert_says(run, &["worker 2", "step 37", cause]);
    };
    says(Fault::Observation { entry, value: f32::INFINITY }, &format!("entry {entry} is inf"));
    says(Fault::Reward(f32::NAN), "reward is NaN");
    let words = ["worker 2", "step 37", &format!("entry {entry} is NaN")];
    assert_survives(case, 37, Fault::Observation { entry, value: f32::NAN }, &words);
    Ok(())
}

pub fn divergence_names_its_step_and_replaces_nothing_good(case: &Case) -> Verdict {
    let (plan, folder) = (case.short_run(), tempfile::tempdir().unwrap());
    let wild = case.adjust(Trial::Divergence, plan.clone());
    Skip::CannotDiverge.unless(wild.settings != plan.settings)?;
    plan.clone().set("steps = 143").run_with(in_folder(folder.path())).unwrap();
    let policies = || {
        [RunFolder::POLICY, RunFolder::BEST].map(|name| fs::read(folder.path().join(name)).unwrap())
    };
    let before = policies();

    let error = wild.set("checkpoint.every = 7").run_with(in_folder(folder.path()));
    let error = error.map(drop).expect_err("it did not diverge");
    assert!(matches!(error, Error::Diverged { step: Some(143..300), .. }), "{error}");
    assert!(error.to_string().contains("learning rate"));
    assert!(policies() == before, "a policy was replaced");

    let resumed = plan.run_with(in_folder(folder.path())).unwrap();
    assert!(weights(&resumed.policy) == weights(&plan.run().policy), "the weights differ");
    Ok(())
}
