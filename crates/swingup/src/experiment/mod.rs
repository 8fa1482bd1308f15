//! An experiment: settings, seeds, variants and claims, as data.

mod claim;
pub(crate) mod job;
pub(crate) mod lanes;
mod queue;
pub(crate) mod request;
pub(crate) mod sweep;
mod tables;
pub(crate) mod verdict;

use claim::Claim;
use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Error, Result, settings};
use toml::{Table, Value};

use crate::bundled::PRESETS;
use crate::config::dotted;
use crate::config::names::{all_keys, suggest};
use crate::config::overlay::{overlay, take, take_section};

/// The most runs in one sweep.
const MOST_RUNS: usize = 100_000;

settings! {
    /// The `[experiment]` section.
    pub(crate) struct Plan {
        /// What it shows, in a line.
        about: String = String::new(),
        /// The runs of each variant.
        seeds: usize = 5 => Allowed::count(MOST_RUNS),
        /// The seed of the first; the others follow it.
        first_seed: u64 = 1 => Allowed::STEPS,
        /// The median score that each variant must reach.
        target: f64 = f64::NEG_INFINITY => Allowed::between(f64::NEG_INFINITY, f64::MAX),
        /// Hold each run's best policy to the target, and not its last.
        judge_best: bool = false,
        /// Give each run the whole machine, because its time is being compared.
        timed: bool = false,
        /// Run each variant on 1, 2, 4 and so on up to all threads.
        scale_threads: bool = false,
        /// Run every preset that has a target, as variants named ALGO-ENV.
        presets: bool = false,
        /// With `presets`, run those of the MuJoCo tasks in place of the others.
        mujoco: bool = false,
    }
}

/// One line of a comparison.
#[derive(Clone)]
pub(crate) struct Variant {
    pub name: String,
    /// Its settings, the most general first.
    pub layers: Vec<Table>,
    pub target: f64,
    pub threads: Option<usize>,
}

impl Variant {
    pub(crate) fn new(name: String, layers: Vec<Table>) -> Self {
        Self { name, layers, target: f64::NEG_INFINITY, threads: None }
    }

    fn refine(&self, name: &str, layer: Table) -> Self {
        let name =
            if self.name.is_empty() { name.to_owned() } else { format!("{} {name}", self.name) };
        Self { name, layers: [self.layers.clone(), vec![layer]].concat(), ..*self }
    }
}

pub(crate) struct Experiment {
    pub plan: Plan,
    pub variants: Vec<Variant>,
    pub claims: Vec<Claim>,
    /// Whether some of its variants have been left out.
    pub is_partial: bool,
}

impl Experiment {
    /// `overrides` are laid over its `[experiment]` section.
    pub(crate) fn new(
        name: &str,
        mut table: Table,
        overrides: &[Table],
        threads: usize,
    ) -> Result<Self> {
        let layers = [&[take_section(&mut table, "experiment")?], overrides].concat();
        let keys = all_keys("experiment", &Plan::fields());
        let plan = overlay(&Plan::default(), &layers, "experiment", &|name| suggest(name, &keys))?;
        let claims = take(&mut table, "claims").map_or(Ok(Vec::new()), Value::try_into);
        let claims = claims.map_err(|error| {
            Error::setting("claims", format!("cannot be read: {}", error.message()))
        })?;
        let (named, grid) =
            (take_section(&mut table, "variants")?, take_section(&mut table, "grid")?);

        let base = Variant { target: plan.target, ..Variant::new(String::new(), vec![table]) };
        let mut variants =
            if plan.presets { presets(&base, plan.mujoco)? } else { named_variants(&base, named)? };
        for (key, values) in dotted::flatten("", &grid) {
            variants = on_grid(&variants, &key, &values, &plan)?;
        }
        if plan.scale_threads {
            variants = on_thread_counts(&variants, threads);
        }
        check_size(variants.len(), &plan)?;
        for variant in variants.iter_mut().filter(|variant| variant.name.is_empty()) {
            variant.name = name.into();
        }
        let experiment = Self { plan, variants, claims, is_partial: false };
        experiment.claims.iter().try_for_each(|claim| claim.check(&experiment.variants))?;
        Ok(experiment)
    }

    /// One with no claims and no targets.
    pub(crate) fn of(variants: Vec<Variant>, seeds: std::ops::Range<u64>) -> Self {
        let (first_seed, seeds) = (seeds.start, seeds.count());
        let plan = Plan { first_seed, seeds, ..Plan::default() };
        Self { plan, variants, claims: Vec::new(), is_partial: false }
    }

    pub(crate) fn seeds(&self) -> std::ops::Range<u64> {
        self.plan.first_seed..self.plan.first_seed + self.plan.seeds as u64
    }
}

fn check_size(variants: usize, plan: &Plan) -> Result<()> {
    match variants.saturating_mul(plan.seeds) {
        ..=MOST_RUNS => Ok(()),
        runs => Err(Error::Invalid(format!(
            "the sweep has at least {runs} runs, past the limit of {MOST_RUNS}"
        ))),
    }
}

fn named_variants(base: &Variant, mut named: Table) -> Result<Vec<Variant>> {
    if named.is_empty() {
        return Ok(vec![base.clone()]);
    }
    let variant = |(name, layer): (&String, &mut Value)| {
        let key = format!("variants.{name}");
        let layer = layer
            .as_table_mut()
            .ok_or_else(|| Error::setting(&key, "must be a section of settings"))?;
        let target = take(layer, "target").map_or(Ok(base.target), Value::try_into);
        let target =
            target.map_err(|_| Error::setting(format!("{key}.target"), "must be a number"))?;
        Ok(Variant { target, ..base.refine(name, layer.clone()) })
    };
    named.iter_mut().map(variant).collect()
}

/// Each of `variants` with each of the `values` of one `key` of the `[grid]`.
fn on_grid(variants: &[Variant], key: &str, values: &Value, plan: &Plan) -> Result<Vec<Variant>> {
    let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
        return Err(Error::setting(format!("grid.{key}"), "must be a list of the values to try"));
    };
    check_size(variants.len() * values.len(), plan)?;
    let (word, mut all) = (key.rsplit('.').next().unwrap_or(key), Vec::new());
    for variant in variants {
        for value in values {
            let shown = value.as_str().map_or_else(|| value.to_string(), String::from);
            let layer = dotted::assignment(key, value.clone());
            all.push(variant.refine(&format!("{word}={shown}"), layer));
        }
    }
    Ok(all)
}

/// Each of `variants` on 1, 2, 4 and so on up to all `threads`.
fn on_thread_counts(variants: &[Variant], threads: usize) -> Vec<Variant> {
    let doubled = |&count: &usize| (count < threads).then(|| threads.min(2 * count));
    let mut all = Vec::new();
    for variant in variants {
        for count in std::iter::successors(Some(1), doubled) {
            let refined = variant.refine(&format!("threads={count}"), Table::new());
            all.push(Variant { threads: Some(count), ..refined });
        }
    }
    all
}

fn presets(base: &Variant, mujoco: bool) -> Result<Vec<Variant>> {
    let mut all = Vec::new();
    for algorithm in PRESETS.names() {
        for variant in Experiment::new(algorithm, PRESETS.get(algorithm)?, &[], 1)?.variants {
            if crate::mujoco::TASKS.contains(&&*variant.name) != mujoco
                || !variant.target.is_finite()
            {
                continue;
            }
            let name = format!("{algorithm}-{}", variant.name);
            all.push(Variant {
                name,
                layers: [variant.layers.clone(), base.layers.clone()].concat(),
                ..variant
            });
        }
    }
    Ok(all)
}
