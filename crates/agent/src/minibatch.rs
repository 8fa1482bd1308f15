use rand::seq::SliceRandom;
use swingup_core::{Rng, Task, state};

/// Epochs of random minibatches over the rows of a rollout.
#[derive(Clone, Debug)]
#[repr(align(128))] // The actor's and the critic's are used on two threads.
pub struct Minibatches {
    /// The passes over each rollout.
    pub epochs: usize,
    size: usize,
    rng: Rng,
    order: Vec<u32>,
    /// The first row of each sequence.
    firsts: Vec<u32>,
}

state!(Minibatches: rng);

impl Minibatches {
    /// `epochs` passes over each rollout, in minibatches of at most `size` rows.
    pub fn new(task: &Task, epochs: usize, size: usize) -> Self {
        let rng = task.stream("minibatches").rng();
        Self { epochs, size: size.max(1), rng, order: Vec::new(), firsts: Vec::new() }
    }

    /// Makes `other` give the same minibatches as this one from now on.
    pub(crate) fn copy_to(&self, other: &mut Option<Self>) {
        match other {
            Some(other) => {
                (other.epochs, other.size, other.rng) = (self.epochs, self.size, self.rng.clone())
            }
            None => *other = Some(self.clone()),
        }
    }

    /// One pass over `rows` rows. Its minibatches differ in size by at most one row, so that no
    /// step is taken on a leftover row or two. Rows that `parents` links into a sequence stay
    /// together, and in order.
    pub fn epoch(
        &mut self,
        rows: usize,
        parents: &[u32],
    ) -> impl Iterator<Item = &[u32]> + use<'_> {
        self.order.clear();
        if parents.is_empty() {
            self.order.extend(0..rows as u32);
            self.order.shuffle(self.rng.raw());
        } else {
            self.firsts.clear();
            self.firsts.reserve(rows);
            self.firsts.extend((0..rows as u32).filter(|&row| parents[row as usize] == 0));
            self.firsts.shuffle(self.rng.raw());
            for &first in &self.firsts {
                let followers = parents[first as usize + 1..].iter().take_while(|&&back| back > 0);
                self.order.extend(first..=first + followers.count() as u32);
            }
        }
        let (count, order) = (rows.div_ceil(self.size), &self.order);
        (0..count).map(move |index| &order[index * rows / count..(index + 1) * rows / count])
    }
}

#[cfg(test)]
mod tests {
    use swingup_core::{EnvSpec, Space};

    use super::*;

    #[test]
    fn a_leftover_row_joins_even_batches() {
        let (observations, actions) = (Space::unbounded(1), Space::discrete(2));
        let task =
            Task { spec: EnvSpec { observations, actions, max_steps: None }, workers: 1, seed: 1 };
        let batches: Vec<Vec<u32>> =
            Minibatches::new(&task, 1, 64).epoch(65, &[]).map(Vec::from).collect();
        assert_eq!((batches[0].len(), batches[1].len()), (32, 33));
        let mut rows = batches.concat();
        assert!(!rows.is_sorted());
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..65));
    }
}
