//! Judging an experiment's targets and claims by the medians over its seeds.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use swingup_core::{Error, Result, Stream};
use swingup_nn::Policy;
use swingup_report::median;
use swingup_runner::{Evaluator, RunFolder};

use super::sweep::{Ending, Job};
use super::{Experiment, Variant};
use crate::Registry;
use crate::config::names;
use crate::page::open_run;

/// A number that each run has.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Measure {
    /// The final greedy score.
    #[default]
    Score,
    /// The mean return of the last ten training episodes.
    RecentReturn,
    /// The mean training return over the whole run, which rewards learning early.
    MeanReturn,
    /// The mean over the evaluations of the predicted value less the real one.
    Overestimation,
    /// The lowest return of the best policy in ten greedy episodes.
    WorstOfBest,
    Steps,
    Seconds,
    /// One of the environment's own measures of the final policy, or an agent's `NAME_return`.
    Of(String),
}

/// A variant, or a plain number to compare variants with.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a ranking holds variants' names and numbers")]
enum Entrant {
    Variant(String),
    Number(f64),
}

/// Something that the experiment's source says, as a ranking that can be checked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Claim {
    says: String,
    #[serde(default)]
    measure: Measure,
    /// Tiers from the highest down: all of a tier must be above all of the next.
    ranking: Vec<Vec<Entrant>>,
    /// Whether the sweep fails if it does not hold.
    #[serde(default)]
    required: bool,
}

impl Claim {
    fn variants(&self) -> impl Iterator<Item = &String> {
        self.ranking.iter().flatten().filter_map(|entrant| match entrant {
            Entrant::Variant(name) => Some(name),
            Entrant::Number(_) => None,
        })
    }

    /// Refuses a claim that could not fail, or is about a variant that there is not.
    pub(super) fn check(&self, variants: &[Variant]) -> Result<()> {
        if self.ranking.iter().filter(|tier| !tier.is_empty()).count() < 2 {
            let problem = format!(
                r#"compare nothing in "{}"; a ranking needs two tiers, as in [["a"], ["b"]]"#,
                self.says
            );
            return Err(Error::setting("claims", problem));
        }
        let Some(name) =
            self.variants().find(|name| variants.iter().all(|variant| variant.name != **name))
        else {
            return Ok(());
        };
        let nearest = names::nearest(name, variants.iter().map(|variant| &*variant.name));
        let hint = nearest.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        Err(Error::setting("claims", format!("name `{name}`, which is not a variant{hint}")))
    }
}

/// A score as text, with more decimals if it is small.
pub(crate) fn figure(value: f64) -> String {
    format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 1 })
}

/// The results of one variant.
#[derive(Serialize)]
pub(crate) struct Row {
    pub name: String,
    /// The score of each seed; a run that diverged has none, and counts as the worst.
    pub scores: Vec<Option<f64>>,
    pub median: f64,
    pub target: Option<f64>,
    pub steps: f64,
    pub train_seconds: f64,
    pub steps_per_second: f64,
    /// The value for each seed of each of the environment's own measures.
    pub measures: BTreeMap<String, Vec<f64>>,
}

/// The results of a sweep.
#[derive(Serialize)]
pub(crate) struct Verdict {
    pub variants: Vec<Row>,
    /// A sentence for each claim, and one for the targets.
    pub findings: Vec<String>,
    /// Whether every target was met and every required claim holds.
    pub passed: bool,
}

/// A finished sweep.
pub(crate) struct Results<'a> {
    pub registry: &'a Registry,
    pub experiment: &'a Experiment,
    pub root: &'a Path,
    pub jobs: &'a [Job],
    pub endings: &'a [Ending],
}

impl Results<'_> {
    pub(crate) fn judge(&self) -> Result<Verdict> {
        let variants: Vec<Row> = (0..self.experiment.variants.len())
            .map(|variant| self.row(variant))
            .collect::<Result<_>>()?;
        let (mut findings, mut passed) = (Vec::new(), true);
        for claim in &self.experiment.claims {
            if let Some((holds, figures)) = self.weigh(claim)? {
                findings.push(format!(
                    "{}: {} ({figures}).",
                    if holds { "Holds" } else { "Does not hold" },
                    claim.says
                ));
                passed &= holds || !claim.required;
            }
        }
        let with_target = || variants.iter().filter_map(|row| Some((row, row.target?)));
        let describe = |(row, target): (&Row, f64)| {
            format!("{} has a median score of {} against {target}", row.name, figure(row.median))
        };
        let missed: Vec<_> =
            with_target().filter(|(row, target)| row.median < *target).map(describe).collect();
        match with_target().count() {
            0 => {}
            _ if !missed.is_empty() => {
                findings.push(format!("Target missed: {}.", missed.join("; ")))
            }
            1 => {
                findings.extend(with_target().map(|met| format!("Target met: {}.", describe(met))))
            }
            count => findings.push(format!("All {count} targets met.")),
        }
        Ok(Verdict { passed: passed && missed.is_empty(), variants, findings })
    }

    fn runs(&self, variant: usize) -> impl Iterator<Item = (&Job, &Ending)> {
        let seeds = self.experiment.plan.seeds;
        self.jobs.iter().zip(self.endings).skip(variant * seeds).take(seeds)
    }

    fn row(&self, variant: usize) -> Result<Row> {
        let Variant { name, target, .. } = &self.experiment.variants[variant];
        let speeds: Vec<f64> = self
            .runs(variant)
            .filter_map(|(_, ending)| Some(ending.as_ref().ok()?.steps_per_second))
            .collect();
        let mut measures = BTreeMap::<_, Vec<_>>::new();
        for (name, &value) in
            self.runs(variant).flat_map(|(_, ending)| ending).flat_map(|run| &run.measures)
        {
            measures.entry(name.clone()).or_default().push(value);
        }
        Ok(Row {
            measures,
            name: name.clone(),
            scores: self.runs(variant).map(|(_, ending)| ending.as_ref().ok()?.score).collect(),
            median: self.median(variant, &Measure::Score)?,
            target: target.is_finite().then_some(*target),
            steps: self.median(variant, &Measure::Steps)?,
            train_seconds: self.median(variant, &Measure::Seconds)?,
            steps_per_second: median(&speeds).unwrap_or(0.0),
        })
    }

    /// Whether a claim holds, and its figures; or nothing if a variant of it was left out.
    fn weigh(&self, claim: &Claim) -> Result<Option<(bool, String)>> {
        let (mut holds, mut floor, mut figures) = (true, f64::INFINITY, Vec::new());
        for tier in &claim.ranking {
            let above = floor;
            for entrant in tier {
                let value = match entrant {
                    Entrant::Number(number) => *number,
                    Entrant::Variant(name) => {
                        let Some(variant) = self
                            .experiment
                            .variants
                            .iter()
                            .position(|variant| variant.name == *name)
                        else {
                            return Ok(None);
                        };
                        let value = self.median(variant, &claim.measure)?;
                        figures.push(format!("{name}: {}", figure(value)));
                        value
                    }
                };
                // Runs that diverged, or lack the measure, may rank last but never first.
                holds &= value < above;
                floor = floor.min(value);
            }
        }
        Ok(Some((holds, figures.join(", "))))
    }

    fn median(&self, variant: usize, measure: &Measure) -> Result<f64> {
        let is_cost =
            matches!(measure, Measure::Steps | Measure::Seconds | Measure::Overestimation);
        let worst = if is_cost { f64::INFINITY } else { f64::NEG_INFINITY };
        let values: Vec<f64> = self
            .runs(variant)
            .map(|(job, ending)| Ok(self.measure(job, ending, measure)?.unwrap_or(worst)))
            .collect::<Result<_>>()?;
        Ok(median(&values).filter(|median| !median.is_nan()).unwrap_or(worst))
    }

    fn measure(&self, job: &Job, ending: &Ending, measure: &Measure) -> Result<Option<f64>> {
        let (Ok(summary), folder) = (ending, self.root.join(&job.folder)) else { return Ok(None) };
        Ok(match measure {
            Measure::Score => summary.score,
            Measure::RecentReturn => summary.recent_return,
            Measure::Steps => Some(summary.steps as f64),
            Measure::Seconds => Some(summary.train_seconds),
            Measure::Of(name) => Some(*summary.measures.get(name).ok_or_else(|| {
                let known: Vec<_> = summary.measures.keys().collect();
                Error::setting("claims", format!("measure `{name}`, but the runs have {known:?}"))
            })?),
            Measure::MeanReturn => open_run(&folder)?.mean_of("return"),
            Measure::Overestimation => {
                let run = open_run(&folder)?;
                run.mean_of("eval_value")
                    .zip(run.mean_of("eval_discounted_return"))
                    .map(|(predicted, real)| predicted - real)
            }
            Measure::WorstOfBest => {
                let (env, mut best) =
                    (&job.config.env, Policy::load(folder.join(RunFolder::BEST))?);
                let mut evaluator =
                    Evaluator::new(self.registry.env_factory(env)?, env.header.max_steps.given());
                let stream = Stream::new(job.config.run.seed).named("score");
                evaluator
                    .evaluate(&mut best, 10, stream, false)?
                    .returns
                    .into_iter()
                    .reduce(f64::min)
            }
        })
    }
}
