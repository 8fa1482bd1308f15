//! Every algorithm with a network learns from pixels, through convolutions or a user's own module.

use allocation_counter::measure;
use swingup::core::{Image, Stream, state};
use swingup::prelude::*;
use swingup_contract::tools::{bytes, in_folder};
use swingup_contract::{Case, Plan};

use crate::suite::{each, is_neural, uses_candle};

const IMAGE: Image = Image { frames: 2, height: 3, width: 5, channels: 1 };

/// One step, which rewards the low or the high action as a spot is on the left or on the right.
#[derive(Clone)]
struct Spot {
    actions: Space,
    is_right: bool,
}

state!(Spot: is_right);

impl Spot {
    fn picture(is_right: bool) -> [u8; 30] {
        std::array::from_fn(|at| if at % 5 == 4 * usize::from(is_right) { 255 } else { 0 })
    }

    /// From -1 for the lowest action to 1 for the highest.
    fn lean(&self, action: f32) -> f32 {
        if self.actions.options().is_some() { action - 1.0 } else { (action - 3.0) / 2.0 }
    }
}

impl Env for Spot {
    fn spec(&self) -> EnvSpec {
        EnvSpec {
            observations: Space::Image(IMAGE),
            actions: self.actions.clone(),
            max_steps: None,
        }
    }

    fn reset(&mut self, rng: &mut Rng, observation: &mut [f32]) -> EnvResult<()> {
        self.is_right = rng.chance(0.5);
        IMAGE.pack(&Self::picture(self.is_right), observation);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Rng, observation: &mut [f32]) -> EnvResult<Step> {
        IMAGE.pack(&Self::picture(self.is_right), observation);
        let best = if self.is_right { 0.8 } else { -0.8 };
        Ok(Step::new(-(self.lean(action[0]) - best).powi(2), true))
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(self)
    }
}

fn spot(case: &Case) -> Spot {
    Spot { actions: case.actions(), is_right: false }
}

fn plan(case: &Case) -> Plan {
    let spot = spot(case);
    case.plan(move || spot.clone())
        .prefer("agent.learning_rate = 1e-3; agent.critic_learning_rate = 1e-2")
}

fn assert_learns(case: &Case, plan: Plan) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy");
    plan.run().policy.save(&path).unwrap();
    let mut policy = Policy::load(path).unwrap();
    let leans = [false, true]
        .map(|is_right| spot(case).lean(policy.act_on_image(&Spot::picture(is_right)).unwrap()[0]));
    assert!(leans[0] <= 0.0 && leans[1] >= 0.0 && leans[1] - leans[0] > 0.7, "it leans {leans:?}");
}

fn assert_resumes(plan: &Plan) {
    let folder = tempfile::tempdir().unwrap();
    plan.clone().set("steps = 67").run_with(in_folder(folder.path())).unwrap();
    let plan = plan.clone().set("steps = 90");
    let resumed = plan.run_with(in_folder(folder.path())).unwrap();
    assert!(bytes(&resumed.policy) == bytes(&plan.run().policy), "the policies differ");
}

#[test]
fn convolutions_learn_where_the_spot_is() {
    each(
        |case| is_neural(case) && !uses_candle(case),
        |case| assert_learns(case, plan(case).set("steps = 1_500")),
    );
}

#[test]
fn a_run_on_pixels_resumes_to_the_same_bits() {
    each(is_neural, |case| assert_resumes(&plan(case)));
}

#[test]
fn learning_from_pixels_allocates_nothing() {
    fn check(algorithm: impl Algorithm) {
        let (mut env, mut rng) = (Catch::default(), Stream::new(1).rng());
        let mut agent = algorithm.agent(env.spec(), &NetworkSettings::default(), 1).unwrap();
        let mut observed = [0.0; 25];
        env.reset(&mut rng, &mut observed).unwrap();
        let mut allocations_in = |steps| {
            let mut step = || {
                let action = [agent.act(&observed).unwrap()[0]];
                let step = env.step(&action, &mut rng, &mut observed).unwrap();
                agent.observe(step, &observed).unwrap();
                agent.update().unwrap();
                if step.terminated {
                    env.reset(&mut rng, &mut observed).unwrap();
                }
            };
            measure(|| (0..steps).for_each(|_| step())).count_total
        };
        allocations_in(1_020);
        assert_eq!(allocations_in(240), 0);
    }
    check(Dqn::default());
    check(A3c::default());
    check(Trpo::default());
}

#[cfg(feature = "candle")]
mod own_module {
    use swingup::nn::candle_core::Module;
    use swingup::nn::{candle_nn, register_module};
    use swingup_contract::tools::assert_says;

    use super::*;
    use crate::suite::SUITE;

    fn with_module(case: &Case, name: &str) -> Plan {
        register_module("dense", |tensors, input| {
            let layer = candle_nn::linear(input.iter().product(), 8, tensors)?;
            Ok(candle_nn::func(move |pixels| layer.forward(&pixels.flatten_from(1)?)?.silu()))
        });
        register_module("normalised", |tensors, input| {
            let layer = candle_nn::linear(input.iter().product(), 8, tensors.pp("layer"))?;
            let norm = candle_nn::batch_norm(8, 1e-5, tensors.pp("norm"))?;
            Ok(candle_nn::func_t(move |pixels, is_training| {
                pixels.flatten_from(1)?.apply(&layer)?.apply_t(&norm, is_training)
            }))
        });
        register_module("cut", |tensors, input| {
            let norm = candle_nn::layer_norm(input[2], 1e-5, tensors.pp("norm"))?;
            Ok(norm)
        });
        plan(case).set(&format!("network.module = '{name}'"))
    }

    fn is_plain(case: &Case) -> bool {
        is_neural(case) && case.variant.is_empty()
    }

    #[test]
    fn learns_and_resumes_under_every_algorithm() {
        each(is_plain, |case| {
            assert_learns(case, with_module(case, "dense").set("steps = 1_500"));
            assert_resumes(&with_module(case, "dense"));
        });
    }

    #[test]
    fn keeps_its_running_statistics() {
        each(is_plain, |case| {
            let plan = with_module(case, "normalised").prefer("agent.batch_episodes = 4");
            let policy = plan.set("steps = 90").run().policy;
            let tensors = policy.parts().unwrap().actor.tensors();
            let (.., variances) =
                tensors.iter().find(|(name, ..)| name == "module.norm.running_var").unwrap();
            assert!(variances.iter().all(|&variance| variance != 1.0), "{variances:?}");
        });
    }

    #[test]
    fn is_not_exported() {
        let case = SUITE.case("a2c", false);
        let (run, folder) =
            (with_module(&case, "dense").set("steps = 30").run(), tempfile::tempdir().unwrap());
        assert_says(
            run.policy.export_onnx(folder.path().join("a.onnx")),
            &["`dense` is Rust code"],
        );
    }

    #[test]
    fn mistakes_are_refused_before_training() {
        let case = SUITE.case("ppo", false);
        let refusal = |settings: &str| with_module(&case, "dense").set(settings).session();
        assert_says(refusal("network.module = 'cut'"), &["`norm.weight` would never learn"]);
        assert_says(refusal("network.module = 'absent'"), &["`absent`", "register_module"]);
        assert_says(refusal("network.convolutions = [{}]"), &["`network.module`"]);
        assert_says(refusal("network.device = 'cuda:99'"), &["`network.device`", "cuda:99"]);
        assert_says(refusal("network.device = 'gpu'"), &["must be \"cpu\", \"cuda\""]);
        assert_says(refusal("network.module = ''; network.device = 'cuda'"), &["network.backend"]);
        assert_says(
            refusal("network.module = ''; network.convolutions = [{}, { size = 2 }]"),
            &["`network.convolutions[1].size` is 2", "1×3"],
        );
    }
}
