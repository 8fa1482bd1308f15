//! Trains A3C on Pendulum, saves the policy, loads it again, and acts.

use swingup::prelude::*;

fn main() -> swingup::Result<()> {
    let run =
        Trainer::new(A3c::default(), Pendulum::default).workers(8).seed(1).train(1_000_000)?;
    run.policy().save("pendulum.safetensors")?;

    let mut policy = Policy::load("pendulum.safetensors")?;
    println!("torque: {:?}", policy.act(&[1.0, 0.0, 0.0])?);
    Ok(())
}
