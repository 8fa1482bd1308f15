//! Finds the usual mistakes in an environment, by playing it at random.

mod checked_env;
mod random_policy;

use std::fmt;

use checked_env::CheckedEnv;
use random_policy::RandomPolicy;

use crate::{BatchEnv, Copies, Env, Result};

/// The steps for which two copies are compared, and the minimum for which values are checked.
const STEPS: usize = 2_000;
/// How long an episode without a time limit may last.
const LONGEST_EPISODE: usize = 200_000;
/// The steps after which the state is saved.
const SAVED_AFTER: [usize; 5] = [0, 1, 7, 40, 333];
/// The steps for which a restored copy is compared with the original.
const STEPS_AFTER_RESTORING: usize = 400;

/// What [`check_env`] has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Mistakes, which break training or make it unrepeatable.
    pub faults: Vec<String>,
    /// Oddities that may be intended.
    pub notes: Vec<String>,
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.iter().try_for_each(|fault| writeln!(f, "fault: {fault}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

/// What the findings tell a user to do, in the terms of the language that the environment is in.
#[derive(Clone, Copy, Debug)]
pub struct Advice {
    /// The flag that an episode should end with at its time limit.
    pub truncation: &'static str,
    /// How to give episodes a time limit.
    pub time_limit: &'static str,
    /// Where randomness must come from.
    pub generator: &'static str,
    /// Why its state is not saved.
    pub no_state: &'static str,
    /// How to have all of its state saved.
    pub whole_state: &'static str,
}

impl Advice {
    /// For an [`Env`] or a [`BatchEnv`].
    pub const RUST: Self = Self {
        truncation: "leave that `false`",
        time_limit: "set `max_steps` in its `spec`",
        generator: "the `rng` argument of `reset` and `step`",
        no_state: "it has no `state`",
        whole_state: "`state` must keep everything that changes",
    };
}

/// Checks an environment or a game for wrong sizes, values outside the spaces, randomness that the
/// seed does not fix, episodes that never end, and state that does not come back from a checkpoint.
///
/// It takes about 16,000 steps, or up to 200,000 more if episodes have no time limit.
pub fn check_env<E: Env + Send + 'static>(make: impl Fn() -> E) -> Findings {
    check_with_advice(|| Ok(Box::new(Copies::new(1, &make))), None, &Advice::RUST)
}

/// [`check_env`] for a batch of one copy, which may be written in another language. `max_steps`
/// replaces its time limit.
pub fn check_with_advice(
    make: impl Fn() -> Result<Box<dyn BatchEnv>>,
    max_steps: Option<u32>,
    advice: &Advice,
) -> Findings {
    let start = |seed| CheckedEnv::new(&make, max_steps, seed);
    let mut findings = Findings::default();
    if let Err(fault) = check(&start, advice, &mut findings) {
        findings.faults.push(fault);
    }
    findings
}

/// The error is a fault that makes further checks pointless.
type Checked<T = ()> = Result<T, String>;
/// Makes a copy, and starts an episode with a seed.
type Start<'a> = &'a dyn Fn(u64) -> Checked<CheckedEnv>;

fn check(start: Start, advice: &Advice, findings: &mut Findings) -> Checked {
    let used = check_values(start, advice, findings)?;
    if used.reached_limit > 0 && used.terminated_at_limit == used.reached_limit {
        findings.notes.push(format!(
            "every episode that reaches the time limit reports `terminated`; unless the agent sees \
             the time left, {}, so that values still bootstrap",
            advice.truncation
        ));
    }
    check_seeding(start, used, advice, findings)?;
    check_state(start, advice, findings)
}

fn check_values(start: Start, advice: &Advice, findings: &mut Findings) -> Checked<CheckedEnv> {
    let mut env = start(1)?;
    let mut policy = RandomPolicy::new(&env.spec);
    let mut has_reported_bounds = false;
    for step in 0..LONGEST_EPISODE {
        if step >= STEPS && (env.episodes > 1 || env.spec.max_steps.is_some()) {
            return Ok(env);
        }
        env.play(policy.action(env.observation()))?;
        if let Some(out_of_bounds) = env.out_of_bounds.take().filter(|_| !has_reported_bounds) {
            has_reported_bounds = true;
            findings.faults.push(format!("{out_of_bounds}; widen the space, or clamp the value"));
        }
    }
    findings.faults.push(format!(
        "no episode ended in {LONGEST_EPISODE} steps of random play; {}",
        advice.time_limit
    ));
    Ok(env)
}

fn check_seeding(
    start: Start,
    mut used: CheckedEnv,
    &Advice { generator, .. }: &Advice,
    findings: &mut Findings,
) -> Checked {
    if let Some(difference) = first_difference(start(2)?, start(2)?, STEPS)? {
        return Err(format!(
            "two copies with the same seed and actions differ {difference}; draw all randomness \
             from {generator}"
        ));
    }
    used.restart(2)?;
    if let Some(difference) = first_difference(start(2)?, used, STEPS)? {
        findings.faults.push(format!(
            "with the same seed and actions, a new copy and a used one differ {difference}; \
             `reset` must set everything that changes, and draw only from {generator}"
        ));
    }
    // Few starts may be possible, so one pair of seeds proves nothing.
    for seed in 3..23 {
        if first_difference(start(2)?, start(seed)?, STEPS / 20)?.is_some() {
            return Ok(());
        }
    }
    let note =
        format!("the seed makes no difference; if episodes should vary, draw from {generator}");
    findings.notes.push(note);
    Ok(())
}

fn check_state(
    start: Start,
    &Advice { no_state, whole_state, .. }: &Advice,
    findings: &mut Findings,
) -> Checked {
    for steps in SAVED_AFTER {
        let (mut saved, mut restored) = (start(2)?, start(1)?);
        let mut policy = RandomPolicy::new(&saved.spec);
        (0..steps).try_for_each(|_| saved.play(policy.action(saved.observation())))?;
        if !restored.restore_from(&mut saved)? {
            findings.notes.push(format!("{no_state}, so a resumed run restarts its episodes"));
            return Ok(());
        }
        if let Some(difference) = first_difference(saved, restored, STEPS_AFTER_RESTORING)? {
            return Err(format!(
                "a copy that was restored from a checkpoint and the original differ {difference}; \
                 {whole_state}"
            ));
        }
    }
    Ok(())
}

/// Gives both copies the same actions, and describes the first difference between them.
fn first_difference(mut a: CheckedEnv, mut b: CheckedEnv, steps: usize) -> Checked<Option<String>> {
    let mut policy = RandomPolicy::new(&a.spec);
    for _ in 0..steps {
        if let Some(difference) = a.difference(&b) {
            return Ok(Some(difference));
        }
        let action = policy.action(a.observation());
        a.play(action)?;
        b.play(action)?;
    }
    Ok(a.difference(&b))
}

#[cfg(test)]
mod tests;
