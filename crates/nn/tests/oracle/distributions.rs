//! Each quantity of a distribution and its slope, against the textbook formula in tensor code.

use std::f64::consts::{E, TAU};

use candle_core::{D, DType, Device, Result, Tensor, Var};
use swingup_core::{Rng, Space, Stream};
use swingup_nn::{Deviation, Distribution, Distributions, GaussianSettings, Head, Squashed};

use crate::numbers::{Outcome, assert_close, normals};

const WEIGHT: f32 = -0.7;

fn gaussians(bounded: &[bool]) -> Vec<Head> {
    let mut heads = Vec::new();
    for deviation in [Deviation::State, Deviation::Free, Deviation::Fixed] {
        for (&bounded_mean, size) in bounded.iter().flat_map(|flag| [(flag, 1), (flag, 3)]) {
            heads.push(Head::Gaussian { size, deviation, initial_deviation: 0.6, bounded_mean });
        }
    }
    heads
}

fn categoricals() -> Vec<Head> {
    [vec![2], vec![19], vec![3, 1, 4]].map(|counts| Head::Categorical { counts }).into()
}

fn heads() -> Vec<Head> {
    [categoricals(), gaussians(&[false, true])].concat()
}

fn tensor(values: &[f32]) -> Result<Tensor> {
    Tensor::new(values, &Device::Cpu)?.to_dtype(DType::F64)
}

fn floats(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
}

/// The value of `function` at `outputs`, and its slope there.
fn differentiate(
    outputs: &[f32],
    function: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<(f32, Vec<f32>)> {
    let variable = Var::from_tensor(&tensor(outputs)?)?;
    let value = function(&variable)?.sum_all()?;
    let slope = value.backward()?.get(&variable).map_or(Ok(vec![0.0; outputs.len()]), floats)?;
    Ok((floats(&value)?[0], slope))
}

/// What a row of outputs describes.
enum Formula {
    /// The log-probabilities of the options of every discrete action.
    Categorical(Tensor),
    /// The means and the deviations.
    Gaussian(Tensor, Tensor),
}

impl Formula {
    fn new(head: &Head, outputs: &Tensor) -> Result<Self> {
        match *head {
            Head::Categorical { ref counts } => {
                let (mut logs, mut first) = (Vec::new(), 0);
                for &count in counts {
                    logs.push(candle_nn::ops::log_softmax(
                        &outputs.narrow(0, first, count)?,
                        D::Minus1,
                    )?);
                    first += count;
                }
                Ok(Self::Categorical(Tensor::cat(&logs, 0)?))
            }
            Head::Gaussian { size, deviation, initial_deviation, bounded_mean } => {
                let mean = outputs.narrow(0, 0, size)?;
                let raw = match deviation {
                    Deviation::Fixed => mean.zeros_like()?,
                    _ => outputs.narrow(0, size, size)?,
                };
                // The log standard deviation lies between -6 and 2, and starts at its setting.
                let shift = ((f64::from(initial_deviation).ln() + 2.0) / 4.0).atanh();
                let std = raw.affine(0.25, shift)?.tanh()?.affine(4.0, -2.0)?.exp()?;
                Ok(Self::Gaussian(if bounded_mean { mean.tanh()? } else { mean }, std))
            }
            Head::Mixed { .. } => unreachable!("a mixed head is checked against its two parts"),
        }
    }

    /// `point` is one-hot for a discrete action.
    fn log_prob(&self, point: &Tensor) -> Result<Tensor> {
        match self {
            Self::Categorical(logs) => logs * point,
            Self::Gaussian(mean, std) => {
                let exponent = (((point - mean)? / std)?.sqr()? * -0.5)?;
                exponent - (std * TAU.sqrt())?.log()?
            }
        }
    }

    fn entropy(&self) -> Result<Tensor> {
        match self {
            Self::Categorical(logs) => (logs.exp()? * logs)?.neg(),
            Self::Gaussian(_, std) => (std.sqr()? * (TAU * E))?.log()? * 0.5,
        }
    }

    fn kl_from(&self, old: &Self) -> Result<Tensor> {
        match (self, old) {
            (Self::Categorical(new), Self::Categorical(old)) => old.exp()? * (old - new)?,
            (Self::Gaussian(mean, std), Self::Gaussian(old_mean, old_std)) => {
                let spread = (old_std.sqr()? + (old_mean - mean)?.sqr()?)?;
                let ratio = (spread / std.sqr()?)?.affine(0.5, -0.5)?;
                (std / old_std)?.log()? + ratio
            }
            _ => unreachable!("both come from one head"),
        }
    }
}

/// A batch whose second row is `outputs`, after one number that is not the head's.
fn batch(head: &Head, outputs: &[f32]) -> Distributions {
    let mut batch = Distributions::new(head);
    batch.set(&[&vec![9.0; outputs.len() + 2], outputs].concat(), 1);
    batch
}

/// Calls `check` with random outputs for each head, and the distribution that they give.
fn each(
    heads: Vec<Head>,
    check: impl Fn(&Head, &[f32], Distribution, &mut Rng) -> Outcome,
) -> Outcome {
    let mut rng = Stream::new(1).rng();
    heads.iter().flat_map(|head| [head; 8]).try_for_each(|head| {
        let outputs = normals(head.outputs(), 1.0, &mut rng);
        check(head, &outputs, batch(head, &outputs).row(1), &mut rng)
    })
}

/// `add` must add `WEIGHT` times the `expected` slope to what is there already.
#[track_caller]
fn assert_adds(head: &Head, expected: &[f32], add: impl FnOnce(&mut [f32])) {
    let mut slopes = vec![1.0; expected.len()];
    add(&mut slopes);
    let added: Vec<f32> = slopes.iter().map(|slope| (slope - 1.0) / WEIGHT).collect();
    assert_close(&added, expected, 1e-4, &format!("{head:?}: slope"));
}

#[test]
fn log_probabilities_and_their_slopes() -> Outcome {
    each(heads(), |head, outputs, ours, rng| {
        let (action, point) = match head {
            Head::Gaussian { size, .. } => (normals(*size, 1.0, rng), None),
            Head::Categorical { counts } => {
                let action: Vec<f32> =
                    counts.iter().map(|&count| rng.below(count) as f32).collect();
                let one_hot = |(&count, &option)| {
                    (0..count).map(move |i: usize| f32::from(i as f32 == option))
                };
                let point: Vec<f32> = counts.iter().zip(&action).flat_map(one_hot).collect();
                (action, Some(point))
            }
            Head::Mixed { .. } => unreachable!(),
        };
        let point = tensor(point.as_ref().unwrap_or(&action))?;
        let (value, slope) = differentiate(outputs, |x| Formula::new(head, x)?.log_prob(&point))?;
        assert_close(&[ours.log_prob(&action)], &[value], 1e-4, "log-probability");
        assert_adds(head, &slope, |slopes| ours.add_log_prob_slope(&action, WEIGHT, slopes));
        Ok(())
    })
}

#[test]
fn entropies_and_their_slopes() -> Outcome {
    each(heads(), |head, outputs, ours, _| {
        let (value, slope) = differentiate(outputs, |x| Formula::new(head, x)?.entropy())?;
        assert_close(&[ours.entropy()], &[value], 1e-4, "entropy");
        assert_adds(head, &slope, |slopes| ours.add_entropy_slope(WEIGHT, slopes));
        Ok(())
    })
}

#[test]
fn the_slopes_of_expectations() -> Outcome {
    each(categoricals(), |head, outputs, ours, rng| {
        let scores = normals(outputs.len(), 1.0, rng);
        let (_, slope) = differentiate(outputs, |x| {
            Formula::new(head, x)?.log_prob(&x.ones_like()?)?.exp()? * tensor(&scores)?
        })?;
        assert_adds(head, &slope, |slopes| {
            ours.add_expectation_slope(|i| scores[i], WEIGHT, slopes)
        });
        Ok(())
    })
}

#[test]
fn divergences_and_their_slopes() -> Outcome {
    each(heads(), |head, outputs, ours, rng| {
        let old = normals(outputs.len(), 1.0, rng);
        let (our_old, old) = (batch(head, &old), Formula::new(head, &tensor(&old)?)?);
        let (value, slope) = differentiate(outputs, |x| Formula::new(head, x)?.kl_from(&old))?;
        assert_close(&[ours.kl_from(our_old.row(1))], &[value], 1e-4, "divergence");
        assert_adds(head, &slope, |slopes| ours.add_kl_slope(our_old.row(1), WEIGHT, slopes));
        Ok(())
    })
}

/// The Fisher matrix is the Hessian of the divergence, whose slope is 0 where the two are equal.
/// So the product is the slope after a tiny step along the vector, over the step's length.
#[test]
fn fisher_products() -> Outcome {
    each(heads(), |head, outputs, ours, rng| {
        let (vector, length) = (normals(outputs.len(), 1.0, rng), 1e-7);
        let (old, step) = (Formula::new(head, &tensor(outputs)?)?, (tensor(&vector)? * length)?);
        let (_, product) =
            differentiate(outputs, |x| Formula::new(head, &(x + &step)?)?.kl_from(&old)? / length)?;
        let weighted: Vec<f32> = vector.iter().map(|entry| WEIGHT * entry).collect();
        assert_adds(head, &product, |slopes| ours.add_fisher_product(&weighted, slopes));
        Ok(())
    })
}

#[test]
fn squashed_samples_their_densities_and_their_slopes() -> Outcome {
    each(gaussians(&[false]), |head, outputs, _, rng| {
        let size = head.real_entries().len();
        let (noise, pull) = (normals(size, 0.5, rng), normals(size, 1.0, rng));
        let mut ours = Squashed::new(head);
        let mut draws = noise.iter().cycle().copied();
        ours.sample(&[&vec![0.3; outputs.len()], outputs].concat(), || draws.next().unwrap());

        let sample = |x: &Tensor| {
            let formula = Formula::new(head, x)?;
            let Formula::Gaussian(mean, std) = &formula else { unreachable!() };
            let raw = (mean + (std * tensor(&noise)?)?)?;
            let log_jacobian = raw.tanh()?.sqr()?.affine(-1.0, 1.0)?.log()?;
            Result::Ok((raw.tanh()?, (formula.log_prob(&raw)? - log_jacobian)?))
        };
        let (action, log_prob) = sample(&tensor(outputs)?)?;
        assert_close(&ours.actions[size..], &floats(&action)?, 1e-5, "action");
        assert_close(&ours.log_probs[1..], &floats(&log_prob.sum_all()?)?, 1e-4, "density");
        let (_, slope) = differentiate(outputs, |x| {
            let (action, log_prob) = sample(x)?;
            (action * tensor(&pull)?)? + (log_prob * 0.4)?
        })?;
        assert_adds(head, &slope, |slopes| {
            ours.add_slopes(1, |i| WEIGHT * pull[i], WEIGHT * 0.4, slopes)
        });
        Ok(())
    })
}

/// The mean of -ln p over samples is the entropy only if they really come from p.
#[test]
fn samples_follow_their_distribution() -> Outcome {
    each(heads(), |head, _, ours, rng| {
        let mut action = vec![0.0; head.discrete_entries().len() + head.real_entries().len()];
        let mut surprise = || {
            ours.sample(rng, &mut action);
            -ours.log_prob(&action)
        };
        let mean = (0..10_000).map(|_| surprise()).sum::<f32>() / 10_000.0;
        assert_close(&[mean - ours.entropy()], &[0.0], 0.05, "excess surprise");
        Ok(())
    })
}

/// The values and the slopes of all its quantities.
fn quantities(
    head: &Head,
    [outputs, old, tangents]: [&[f32]; 3],
    action: &[f32],
) -> ([f32; 3], [Vec<f32>; 4]) {
    let batches = [outputs, old].map(|outputs| batch(head, outputs));
    let [ours, old] = batches.each_ref().map(|batch| batch.row(1));
    let mut slopes = [(); 4].map(|()| vec![0.0; outputs.len()]);
    ours.add_log_prob_slope(action, WEIGHT, &mut slopes[0]);
    ours.add_entropy_slope(WEIGHT, &mut slopes[1]);
    ours.add_kl_slope(old, WEIGHT, &mut slopes[2]);
    ours.add_fisher_product(tangents, &mut slopes[3]);
    ([ours.log_prob(action), ours.entropy(), ours.kl_from(old)], slopes)
}

#[test]
fn a_mixed_action_is_its_two_parts_together() -> Outcome {
    let space = Space::tuple([
        Space::unbounded(1),
        Space::multi_discrete([3, 4]),
        Space::unbounded(2),
        Space::discrete(2),
    ]);
    let heads = [Deviation::State, Deviation::Fixed]
        .map(|deviation| Head::new(&space, &GaussianSettings { deviation, ..Default::default() }));
    each(heads.into(), |head, outputs, ours, rng| {
        let (mut action, [old, tangents]) =
            ([0.0; 6], [(); 2].map(|()| normals(outputs.len(), 1.0, rng)));
        ours.sample(rng, &mut action);
        assert_eq!(
            action.map(|entry| entry.fract() == 0.0),
            [false, true, true, false, false, true]
        );
        let rows = [outputs, &old, &tangents];
        let (values, slopes) = quantities(head, rows, &action);
        let discrete = quantities(
            head.categorical().unwrap(),
            rows.map(|row| &row[..9]),
            &[1, 2, 5].map(|at| action[at]),
        );
        let real = quantities(
            head.gaussian().unwrap(),
            rows.map(|row| &row[9..]),
            &[0, 3, 4].map(|at| action[at]),
        );
        assert_eq!(values, [0, 1, 2].map(|i| discrete.0[i] + real.0[i]));
        assert_eq!(slopes, [0, 1, 2, 3].map(|i| [&discrete.1[i][..], &real.1[i]].concat()));
        Ok(())
    })
}

#[test]
fn illegal_options_count_for_nothing() {
    let (all, legal) =
        (Head::Categorical { counts: vec![6] }, Head::Categorical { counts: vec![3] });
    let spread = |row: &[f32], filler| vec![filler, row[0], filler, row[1], row[2], filler];
    let mut rng = Stream::new(2).rng();
    let rows = [(); 3].map(|()| normals(3, 1.0, &mut rng));
    let (values, slopes) = quantities(&legal, rows.each_ref().map(|row| &row[..]), &[1.0]);
    let masked = rows.each_ref().map(|row| spread(row, f32::NEG_INFINITY));
    let found = quantities(&all, masked.each_ref().map(|row| &row[..]), &[3.0]);
    assert_eq!(found, (values, slopes.map(|slopes| spread(&slopes, 0.0))));
    assert_eq!(batch(&all, &[f32::NEG_INFINITY; 6]).row(1).probabilities(), [1.0 / 6.0; 6]);
}

/// So many probabilities add up to clearly less than 1, so some draws pass them all.
#[test]
fn rounding_never_draws_an_illegal_option() {
    let mut logits = vec![-16.45; 100_000];
    (logits[0], logits[99_999]) = (0.0, f32::NEG_INFINITY);
    let batch = batch(&Head::Categorical { counts: vec![logits.len()] }, &logits);
    let (mut rng, mut action, mut last) = (Stream::new(3).rng(), [0.0], 0.0f32);
    for _ in 0..5_000 {
        batch.row(1).sample(&mut rng, &mut action);
        last = last.max(action[0]);
    }
    assert_eq!(last, 99_998.0);
}
