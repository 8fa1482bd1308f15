//! Writing what an agent observes.

use std::iter::zip;

use swingup_core::EnvResult;

use super::MOST;
use super::vector::Vector;
use super::world::Body;
use crate::slices::check_size;

/// Writes observation entries. It also counts those that do not fit, which finds an observation's
/// size.
pub struct ObservationWriter<'a> {
    entries: &'a mut [f32],
    len: usize,
}

impl<'a> ObservationWriter<'a> {
    pub fn new(entries: &'a mut [f32]) -> Self {
        Self { entries, len: 0 }
    }

    /// The entries that `write` gives.
    pub fn count(write: impl FnOnce(&mut ObservationWriter)) -> usize {
        let mut writer = ObservationWriter::new(&mut []);
        write(&mut writer);
        writer.len
    }

    /// Refuses a slice that has not been filled exactly.
    pub fn finish(self) -> EnvResult<()> {
        check_size("observation", self.entries, self.len)
    }

    pub fn numbers(&mut self, values: &[f64]) {
        if let Some(entries) = self.entries.get_mut(self.len..self.len + values.len()) {
            zip(entries, values).for_each(|(entry, &value)| *entry = value as f32);
        }
        self.len += values.len();
    }

    pub fn vector(&mut self, vector: Vector) {
        self.numbers(&[vector.x, vector.y]);
    }

    /// Where each of `bodies` is, as seen by `viewer`.
    pub fn places<'b>(&mut self, viewer: &Body, bodies: impl IntoIterator<Item = &'b Body>) {
        bodies.into_iter().for_each(|body| self.vector(body.position - viewer.position));
    }

    /// The places of the `count` nearest `bodies`, nearest first and padded with zeros; or for 0, of
    /// all in their order. Returns how many places that makes.
    pub fn nearest<'b>(
        &mut self,
        viewer: &Body,
        bodies: impl IntoIterator<Item = &'b Body>,
        count: usize,
    ) -> usize {
        if count == 0 {
            let start = self.len;
            self.places(viewer, bodies);
            return (self.len - start) / 2;
        }
        let mut places = [Vector::default(); MOST];
        let mut filled = 0;
        for (place, body) in zip(&mut places, bodies) {
            *place = body.position - viewer.position;
            filled += 1;
        }
        places[..filled].sort_unstable_by(|a, b| a.square().total_cmp(&b.square()));
        places[..count].iter().for_each(|&place| self.vector(place));
        count
    }
}
