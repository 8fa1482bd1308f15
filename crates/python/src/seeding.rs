//! Which resets of a Python environment are given a seed.

use swingup::core::Rng;

/// Gymnasium's environments are seeded once, and some take very long over it. So a copy gets a seed
/// only with a new generator: at first, for each evaluation, and on resuming.
#[derive(Clone, Default)]
pub struct Seeding {
    /// What the copy's generator gives next, unless it has been replaced.
    pub next_draw: Option<u32>,
}

impl Seeding {
    /// The seed for a reset.
    pub fn seed(&mut self, rng: &mut Rng) -> Option<u32> {
        let draw = |rng: &mut Rng| Some(rng.below(i32::MAX as usize) as u32);
        let drawn = draw(rng);
        let expected = std::mem::replace(&mut self.next_draw, draw(&mut rng.clone()));
        drawn.filter(|_| drawn != expected)
    }
}
