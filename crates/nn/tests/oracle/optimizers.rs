//! Optimisers against candle's Adam and against their formulas.

use candle_core::{Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer as _, ParamsAdamW};
use swingup_core::{Executor, Stream};
use swingup_nn::{Optimizer, OptimizerKind, OptimizerSettings};

use crate::numbers::{Outcome, architecture, assert_close, random_weights};

const RATE: f32 = 0.05;

/// Follows an optimiser for twelve steps with `oracle`, which updates weights from a gradient.
/// The network has several shards, and the last is not full.
fn follow<F: FnMut(&mut Vec<f32>, &[f32]) -> Outcome>(
    settings: OptimizerSettings,
    oracle: impl Fn(&[f32]) -> Outcome<F>,
) -> Outcome {
    let (shape, mut rng) = (architecture(7, &[203, 170], 3), Stream::new(1).rng());
    for is_asynchronous in [false, true] {
        let weights = random_weights(&shape, &mut rng)?;
        let (mut expected, mut step) = (weights.to_vec(), oracle(&weights)?);
        let optimizer = Optimizer::new(&settings, &weights, is_asynchronous);
        let mut replicas = [(optimizer.clone(), weights.clone()), (optimizer, weights)];
        for turn in 0..12 {
            // Replicas take turns, so each applies its gradient over a stale snapshot.
            let (optimizer, weights) = &mut replicas[usize::from(is_asynchronous) * (turn % 2)];
            let mut gradient = random_weights(&shape, &mut rng)?;
            gradient.iter_mut().for_each(|slope| *slope *= [1.0, 1e-3, 10.0][turn % 3]);
            optimizer.step(weights, &gradient, RATE, Executor::SERIAL);
            step(&mut expected, &gradient)?;
            assert_close(weights, &expected, 1e-5, &format!("step {turn}: weights"));
            assert_eq!(optimizer.staleness(), f32::from(is_asynchronous && turn > 0));
        }
    }
    Ok(())
}

#[test]
fn adam_is_candles_adamw_with_no_decay() -> Outcome {
    let settings =
        OptimizerSettings { beta1: 0.8, beta2: 0.95, epsilon: 1e-3, ..Default::default() };
    follow(settings, |weights| {
        let variable = Var::new(weights, &Device::Cpu)?;
        let same =
            ParamsAdamW { lr: RATE.into(), beta1: 0.8, beta2: 0.95, eps: 1e-3, weight_decay: 0.0 };
        let mut adam = AdamW::new(vec![variable.clone()], same)?;
        Ok(move |weights: &mut Vec<f32>, gradient: &[f32]| {
            adam.backward_step(&variable.mul(&Tensor::new(gradient, &Device::Cpu)?)?.sum_all()?)?;
            *weights = variable.to_vec1()?;
            Ok(())
        })
    })
}

#[test]
fn rmsprop_divides_by_the_root_mean_square() -> Outcome {
    let kind = OptimizerKind::Rmsprop;
    follow(
        OptimizerSettings { kind, rmsprop_decay: 0.9, epsilon: 1e-3, ..Default::default() },
        |weights| {
            let mut squares = vec![0.0f32; weights.len()];
            Ok(move |weights: &mut Vec<f32>, gradient: &[f32]| {
                for ((weight, square), slope) in weights.iter_mut().zip(&mut squares).zip(gradient)
                {
                    *square = 0.9 * *square + 0.1 * slope * slope;
                    *weight -= RATE * slope / (square.sqrt() + 1e-3);
                }
                Ok(())
            })
        },
    )
}

#[test]
fn sgd_steps_down_the_gradient_and_clipping_only_ever_shortens_it() -> Outcome {
    for (setting, longest) in [(0.0, f32::INFINITY), (2.0, 2.0)] {
        follow(
            OptimizerSettings { kind: OptimizerKind::Sgd, ..OptimizerSettings::clipped(setting) },
            |_| {
                Ok(|weights: &mut Vec<f32>, gradient: &[f32]| {
                    let length = gradient.iter().map(|slope| slope * slope).sum::<f32>().sqrt();
                    let rate = RATE * (longest / length).min(1.0);
                    weights
                        .iter_mut()
                        .zip(gradient)
                        .for_each(|(weight, slope)| *weight -= rate * slope);
                    Ok(())
                })
            },
        )?;
    }
    Ok(())
}
