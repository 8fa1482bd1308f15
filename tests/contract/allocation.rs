//! Once warmed up, the fused backend never calls the allocator.

use allocation_counter::measure;
use swingup::core::{Executor, Metrics, Stream};

use crate::cases::each;
use crate::rig::rig;

#[test]
fn acting_stepping_and_learning_allocate_nothing() {
    each(
        |case| !case.uses_candle(),
        |case| {
            let (mut rig, mut metrics) = (rig(&case.short_run(), case.task()), Metrics::default());
            let mut allocations_until = |steps| {
                let train = || {
                    while rig.steps() < steps {
                        rig.turn(Executor::SERIAL, &mut metrics);
                    }
                };
                measure(train).count_total
            };
            allocations_until(600);
            assert_eq!(allocations_until(2_000), 0);
        },
    );
}

#[test]
fn a_policy_allocates_nothing_after_its_first_call() {
    each(
        |_| true,
        |case| {
            let mut policy = rig(&case.short_run(), case.task()).policy();
            let mut observation = vec![0.0; policy.parts().spec.observations.size()];
            policy.act(&observation).unwrap();
            observation.fill(1.0);
            assert_eq!(measure(|| _ = policy.act(&observation).unwrap()).count_total, 0);

            let mut rng = Stream::new(1).rng();
            let mut sample = || _ = policy.sample(&observation, &mut rng).unwrap();
            sample();
            assert_eq!(measure(sample).count_total, 0);
        },
    );
}
