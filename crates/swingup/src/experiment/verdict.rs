//! Judging an experiment's targets and claims by the medians over its seeds.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use swingup_core::{Error, Result, Stream};
use swingup_nn::Policy;
use swingup_report::{Improvement, median};
use swingup_runner::RunFolder;

use super::claim::{Claim, Entrant, Measure, names_in};
use super::job::{Job, JobResult};
use super::{Experiment, Variant};
use crate::Registry;
use crate::describe::figure;
use crate::page::open_run;

/// The results of one variant.
#[derive(Serialize)]
pub(crate) struct Row {
    pub name: String,
    /// The score of each seed; a run that diverged has none, and counts as the worst.
    pub scores: Vec<Option<f64>>,
    /// For each seed, whether it diverged.
    pub diverged: Vec<bool>,
    pub median: f64,
    /// The same for each seed's best policy.
    pub best_scores: Vec<Option<f64>>,
    pub best_median: Option<f64>,
    /// The longest horizon at which the episodes of any of its scores were cut.
    pub horizon: Option<u32>,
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
    pub results: &'a [JobResult],
}

impl Results<'_> {
    pub(crate) fn judge(&self) -> Result<Verdict> {
        let variants: Vec<Row> = (0..self.experiment.variants.len())
            .map(|variant| self.row(variant))
            .collect::<Result<_>>()?;
        let (mut findings, mut passed) = (Vec::new(), true);
        for claim in &self.experiment.claims {
            if let Some((holds, figures)) = self.check_claim(claim)? {
                let doubt = if holds { self.doubt(claim)? } else { None };
                findings.push(format!(
                    "{}: {} ({figures}).{}",
                    if holds { "Holds" } else { "Does not hold" },
                    claim.says,
                    doubt.unwrap_or_default()
                ));
                passed &= holds || !claim.required;
            }
        }
        findings.extend(variants.iter().filter_map(|Row { name, horizon, .. }| {
            Some(format!(
                "The scores of {name} are over episodes cut at a horizon of {} steps.",
                (*horizon)?
            ))
        }));
        let (are_met, finding) = self.check_targets(&variants);
        findings.extend(finding);
        Ok(Verdict { passed: passed && are_met, variants, findings })
    }

    /// Whether every target is met, and a sentence that says so if there are any.
    fn check_targets(&self, variants: &[Row]) -> (bool, Option<String>) {
        let (mut met, mut missed) = (Vec::new(), Vec::new());
        for row in variants {
            let Some(target) = row.target else { continue };
            let (score, whose) = match self.experiment.plan.judge_best {
                true => (row.best_median.unwrap_or(f64::NEG_INFINITY), " for its best policies"),
                false => (row.median, ""),
            };
            let (name, shown) = (&row.name, figure(score));
            let clause = format!("{name} has a median score of {shown}{whose} against {target}");
            if score < target { missed.push(clause) } else { met.push(clause) }
        }
        let finding = match &met[..] {
            _ if !missed.is_empty() => Some(format!("Target missed: {}.", missed.join("; "))),
            [] => None,
            [only] => Some(format!("Target met: {only}.")),
            all => Some(format!("All {} targets met.", all.len())),
        };
        (missed.is_empty(), finding)
    }

    fn runs(&self, variant: usize) -> impl Iterator<Item = (&Job, &JobResult)> {
        let seeds = self.experiment.plan.seeds;
        self.jobs.iter().zip(self.results).skip(variant * seeds).take(seeds)
    }

    fn row(&self, variant: usize) -> Result<Row> {
        let Variant { name, target, .. } = &self.experiment.variants[variant];
        let speeds: Vec<f64> = self
            .runs(variant)
            .filter_map(|(_, result)| Some(result.as_ref().ok()?.steps_per_second))
            .collect();
        let mut measures = BTreeMap::<_, Vec<_>>::new();
        for (name, &value) in
            self.runs(variant).flat_map(|(_, result)| result).flat_map(|run| &run.measures)
        {
            measures.entry(name.clone()).or_default().push(value);
        }
        let summaries = || self.runs(variant).map(|(_, result)| result.as_ref().ok());
        let scores = summaries().flatten().flat_map(|run| [run.last, run.best]).flatten();
        Ok(Row {
            best_scores: summaries().map(|run| Some(run?.best?.mean)).collect(),
            best_median: Some(self.median(variant, &Measure::BestScore)?).filter(|x| x.is_finite()),
            horizon: scores.filter_map(|score| score.horizon).max(),
            measures,
            name: name.clone(),
            scores: summaries().map(|run| run?.score).collect(),
            diverged: self.runs(variant).map(|(_, result)| result.is_err()).collect(),
            median: self.median(variant, &Measure::Score)?,
            target: target.is_finite().then_some(*target),
            steps: self.median(variant, &Measure::Steps)?,
            train_seconds: self.median(variant, &Measure::Seconds)?,
            steps_per_second: median(&speeds).unwrap_or(0.0),
        })
    }

    /// Whether a claim holds, and its figures; or nothing if a variant of it was left out.
    fn check_claim(&self, claim: &Claim) -> Result<Option<(bool, String)>> {
        let (mut holds, mut lowest, mut figures) = (true, f64::INFINITY, Vec::new());
        for tier in &claim.ranking {
            let above = lowest;
            for entrant in tier {
                let value = match entrant {
                    Entrant::Number(number) => *number,
                    Entrant::Variant(name) => {
                        let Some(variant) = self.position(name) else { return Ok(None) };
                        let value = self.median(variant, &claim.measure)?;
                        figures.push(format!("{name}: {}", figure(value)));
                        value
                    }
                };
                // Runs that diverged, or lack the measure, may rank last but never first.
                holds &= value < above;
                lowest = lowest.min(value);
            }
        }
        Ok(Some((holds, figures.join(", "))))
    }

    /// Of the pairs in neighbouring tiers whose order the seeds do not settle, describes the closest.
    fn doubt(&self, claim: &Claim) -> Result<Option<String>> {
        let mut tiers = Vec::new();
        for tier in &claim.ranking {
            let measured = names_in(tier)
                .filter_map(|name| Some((name, self.position(name)?)))
                .map(|(name, variant)| Ok((name, self.values(variant, &claim.measure)?)));
            tiers.push(measured.collect::<Result<Vec<_>>>()?);
        }
        let mut open = Vec::new();
        for pair in tiers.windows(2) {
            for (upper, ours) in &pair[0] {
                for (lower, theirs) in &pair[1] {
                    let [lead, _] = Improvement::both_ways(ours, theirs);
                    open.extend((!lead.is_clear).then_some((lead.percent, upper, lower)));
                }
            }
        }
        Ok(open.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(percent, upper, lower)| {
            format!(" But these seeds do not settle it: {upper} is above {lower} in {percent}% of pairings.")
        }))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.experiment.variants.iter().position(|variant| variant.name == name)
    }

    fn median(&self, variant: usize, measure: &Measure) -> Result<f64> {
        let median = median(&self.values(variant, measure)?);
        Ok(median.filter(|median| !median.is_nan()).unwrap_or(measure.worst()))
    }

    fn values(&self, variant: usize, measure: &Measure) -> Result<Vec<f64>> {
        let value =
            |(job, result)| Ok(self.measure(job, result, measure)?.unwrap_or(measure.worst()));
        self.runs(variant).map(value).collect()
    }

    fn measure(&self, job: &Job, result: &JobResult, measure: &Measure) -> Result<Option<f64>> {
        let (Ok(summary), folder) = (result, self.root.join(&job.folder)) else { return Ok(None) };
        Ok(match measure {
            Measure::Score => summary.score,
            Measure::BestScore => summary.best.map(|best| best.mean),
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
                let mut best = Policy::load(folder.join(RunFolder::BEST))?;
                let mut evaluator = self.registry.evaluator(job.config.scoring_env())?;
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
