//! The running statistics of observations, and the normaliser that follows from them.

use std::ops::Range;

use crate::{Archive, Experience, Image, Normalizer, Result, Space, Status, Team};

/// An entry is nearly constant if it stays within this fraction of its mean, or within `TINY` of
/// it. Its variation may be mere rounding, so it is scaled by its range and clipped to ±1.
const NEARLY_CONSTANT: f64 = 1e-5;
const TINY: f64 = 1e-6;
/// Winsorising: for the statistics, a new value is clipped to at most this many widths of the range
/// so far beyond that range. One glitch then moves the statistics little, while values that recur
/// soon count in full.
const MOST_GROWTH: f64 = 2.0;
/// The observations before winsorising starts, since the range means little until then.
const SETTLING_STEPS: u64 = 64;

/// The mean, the variance (Welford 1962) and the range of each entry of a [`Normalizer`].
#[derive(Clone, Debug)]
pub(super) struct ObservationStatistics {
    /// The leaves that are normalised.
    parts: Vec<Measured>,
    /// For each agent, the steps that it has missed.
    absences: Vec<u64>,
    /// For each agent, the later ones that share its statistics, and how much later their entries
    /// come.
    teammates: Vec<Vec<(usize, usize)>>,
    /// These three are empty if there are only images.
    means: Vec<f64>,
    squared_deviations: Vec<f64>,
    absolute_deviations: Vec<f64>,
    lows: Vec<f64>,
    highs: Vec<f64>,
}

/// One leaf of an observation that is normalised.
#[derive(Clone, Debug)]
struct Measured {
    agent: usize,
    /// Its entries of the statistics. Its part of an observation starts at the same place.
    entries: Range<usize>,
    image: Option<Image>,
    /// Where the same leaf of the achieved goal starts, if this is of the desired one. Hindsight
    /// replay puts that in its place, so the statistics are of both in turn.
    substitute: Option<usize>,
}

impl ObservationStatistics {
    /// Empty statistics, unless nothing in `space` is scaled.
    pub fn new(space: &Space) -> Option<Self> {
        let (agents, goals) = (Vec::from_iter(space.parts()), space.goal_entries());
        let measured = space.leaves().into_iter().filter_map(|leaf| {
            let start = leaf.entries.start;
            let goals = goals.as_ref().filter(|goals| goals.desired.contains(&start));
            Some(Measured {
                agent: agents.iter().position(|agent| agent.entries.contains(&start))?,
                entries: Normalizer::entries_of(&leaf)?,
                image: if let Space::Image(image) = leaf.space { Some(*image) } else { None },
                substitute: goals.map(|goals| start - goals.desired.start + goals.achieved.start),
            })
        });
        let (parts, len) = (Vec::from_iter(measured), Normalizer::len_for(space));
        let reals = if parts.iter().any(|part| part.image.is_none()) { len } else { 0 };
        (!parts.is_empty()).then(|| Self {
            absences: vec![0; agents.len()],
            teammates: vec![Vec::new(); agents.len()],
            parts,
            means: vec![0.0; reals],
            squared_deviations: vec![0.0; reals],
            absolute_deviations: vec![0.0; reals],
            lows: vec![f64::INFINITY; len],
            highs: vec![f64::NEG_INFINITY; len],
        })
    }

    /// Gives a team the statistics of its first agent, which are then of all its agents in turn.
    pub fn share(&mut self, Team { agents, players, .. }: &Team) {
        self.parts.retain(|part| !agents[1..].contains(&part.agent));
        let offsets =
            players.iter().map(|own| own.observations.start - players[0].observations.start);
        self.teammates[agents[0]] = agents.iter().copied().zip(offsets).skip(1).collect();
    }

    /// Whether any real numbers are standardised.
    pub fn has_reals(&self) -> bool {
        !self.means.is_empty()
    }

    /// Adds the observations of a rollout, which follows `count` earlier steps.
    pub fn add(&mut self, experience: &Experience, count: u64) {
        let teammates = std::mem::take(&mut self.teammates);
        // A team's members take turns by `step` to be measured, and an absent one passes its turn on.
        // This is how far that member's entries lie from `agent`'s, or `None` if all are absent.
        let offset = |row, agent: usize, step: u64| {
            let is_present = |&(agent, _): &_| experience.status(row, agent) != Status::Absent;
            let size = teammates[agent].len() + 1;
            let team = std::iter::once((agent, 0)).chain(teammates[agent].iter().copied());
            team.cycle().skip(step as usize % size).take(size).find(is_present).map(|own| own.1)
        };
        let is_absent = |row, agent| {
            experience.status(row, agent) == Status::Absent && offset(row, agent, 0).is_none()
        };
        for index in 0..self.parts.len() {
            let Measured { agent, entries, image, substitute } = self.parts[index].clone();
            let earlier = count - self.absences[agent];
            let played = (0..experience.rows()).filter(|&row| !is_absent(row, agent));
            let rows = played.zip(earlier..).map(|(row, step)| {
                let start = substitute.filter(|_| step % 2 == 1).unwrap_or(entries.start);
                let offset =
                    if teammates[agent].is_empty() { None } else { offset(row, agent, step) };
                &experience.observation(row)[start + offset.unwrap_or(0)..]
            });
            match image {
                Some(image) => rows.for_each(|row| self.add_image(&image, entries.clone(), row)),
                None => self.add_reals(entries.clone(), rows, earlier),
            }
        }
        if self.absences.len() > 1 {
            for (agent, absences) in self.absences.iter_mut().enumerate() {
                let is_missed = |&row: &usize| is_absent(row, agent) && experience.is_played(row);
                *absences += (0..experience.rows()).filter(is_missed).count() as u64;
            }
        }
        self.teammates = teammates;
    }

    #[inline]
    fn add_reals<'a>(
        &mut self,
        entries: Range<usize>,
        rows: impl Iterator<Item = &'a [f32]>,
        earlier: u64,
    ) {
        let Self { means, squared_deviations, absolute_deviations, lows, highs, .. } = self;
        let [means, squares, sizes, lows, highs] =
            [means, squared_deviations, absolute_deviations, lows, highs]
                .map(|all| &mut all[entries.start..][..entries.len()]);
        for (values, count) in rows.zip(earlier + 1..) {
            let share = 1.0 / count as f64;
            for (entry, &value) in values[..entries.len()].iter().enumerate() {
                let (mut value, low, high) = (f64::from(value), lows[entry], highs[entry]);
                if value < low || value > high {
                    if count > SETTLING_STEPS && high > low {
                        let margin = MOST_GROWTH * (high - low);
                        value = value.max(low - margin).min(high + margin);
                    }
                    (lows[entry], highs[entry]) = (low.min(value), high.max(value));
                }
                let distance = value - means[entry];
                means[entry] += distance * share;
                squares[entry] += distance * distance * (1.0 - share);
                sizes[entry] += distance.abs() * (1.0 - share);
            }
        }
    }

    fn add_image(&mut self, image: &Image, entries: Range<usize>, observation: &[f32]) {
        for (plane, entry) in entries.enumerate() {
            let (low, high) = (&mut self.lows[entry], &mut self.highs[entry]);
            // Ranges only grow, so one that is too wide to stretch needs no more updates.
            if byte_factor(*low, *high) != 1.0 {
                let frame = image.frame(observation, plane / image.channels);
                let bytes = frame[plane % image.channels..].iter().step_by(image.channels);
                let (least, most) =
                    bytes.fold((255, 0), |(a, b), &byte| (byte.min(a), byte.max(b)));
                (*low, *high) = (low.min(least.into()), high.max(most.into()));
            }
        }
    }

    /// Sets `normalizer` from the first `count` steps.
    pub fn write_to(&self, normalizer: &mut Normalizer, count: u64) {
        for part in self.parts.iter().filter(|part| count > self.absences[part.agent]) {
            let absences = self.absences[part.agent];
            for entry in part.entries.clone() {
                let (mean, scale, clip) = match part.image {
                    Some(_) => self.stretching(entry),
                    None => self.standardizing(entry, (count - absences) as f64),
                };
                let others = self.teammates[part.agent].iter().map(|(_, offset)| entry + offset);
                for entry in std::iter::once(entry).chain(others) {
                    normalizer.mean[entry] = mean as f32;
                    normalizer.scale[entry] = scale.min(1e30) as f32;
                    normalizer.clip[entry] = clip;
                }
            }
        }
    }

    /// The mean, the scale and the clip of a real number.
    #[inline]
    fn standardizing(&self, entry: usize, count: f64) -> (f64, f64, f32) {
        let (mean, low, high) = (self.means[entry], self.lows[entry], self.highs[entry]);
        let reach = (high - mean).max(mean - low);
        if high <= low {
            (mean, 0.0, Normalizer::CLIP)
        } else if reach <= TINY.max(NEARLY_CONSTANT * mean.abs()) {
            (mean, reach.recip(), 1.0)
        } else {
            let std_dev = (self.squared_deviations[entry] / count).sqrt();
            // An entry that mostly rests at one value has a tiny standard deviation, which would
            // make its other values huge. So it is scaled by the typical size of those
            // (`excursion`) instead. That is under two standard deviations for ordinary entries,
            // which keep the usual scale.
            let excursion = self.squared_deviations[entry] / self.absolute_deviations[entry];
            let unclipped = reach / f64::from(Normalizer::CLIP);
            (mean, std_dev.max(excursion - std_dev).max(unclipped).recip(), Normalizer::CLIP)
        }
    }

    /// The same for one channel of an image.
    fn stretching(&self, entry: usize) -> (f64, f64, f32) {
        let factor = byte_factor(self.lows[entry], self.highs[entry]);
        (if factor == 1.0 { 0.0 } else { self.lows[entry] }, factor, Normalizer::CLIP)
    }

    /// Sets the statistics to those of `count` steps that would give `normalizer`.
    pub fn inherit(&mut self, normalizer: &Normalizer, count: u64) {
        self.absences.fill(0);
        for Measured { entries, image, .. } in &self.parts {
            for entry in entries.clone() {
                let (mean, scale) = (normalizer.mean[entry].into(), normalizer.scale[entry]);
                let unit = if scale > 0.0 { f64::from(scale).recip() } else { 0.0 };
                if image.is_some() {
                    (self.lows[entry], self.highs[entry]) = (mean, mean + (255.0 * unit).floor());
                } else {
                    (self.lows[entry], self.highs[entry]) = (mean - unit, mean + unit);
                    self.means[entry] = mean;
                    self.squared_deviations[entry] = count as f64 * unit * unit;
                    self.absolute_deviations[entry] = count as f64 * unit;
                }
            }
        }
    }

    /// Saves or restores statistics of `count` steps. For `None`, empty arrays are stored.
    pub fn visit(this: Option<&mut Self>, archive: &mut Archive, count: u64) -> Result<()> {
        let Some(this) = this else {
            archive.field("means", &mut [0f64; 0])?;
            return archive.field("spreads", &mut [0f64; 0]);
        };
        archive.field("means", &mut this.means)?;
        archive.field("spreads", &mut this.squared_deviations)?;
        archive.field("absolute_deviations", &mut this.absolute_deviations)?;
        archive.field("lows", &mut this.lows)?;
        archive.field("highs", &mut this.highs)?;
        archive.field("absences", &mut this.absences)?;
        archive.require(this.absences.iter().all(|&absences| absences <= count))
    }

    /// Fills in the ranges that an older checkpoint of `count` steps lacks: one standard deviation
    /// about each mean, and 0 to 255 for images. Those leave the scaling as it was.
    pub fn assume_ranges(&mut self, normalizer: &mut Normalizer, count: u64) {
        for Measured { entries, image, .. } in &self.parts {
            for entry in entries.clone() {
                if image.is_some() {
                    (self.lows[entry], self.highs[entry]) = (0.0, 255.0);
                    (normalizer.mean[entry], normalizer.scale[entry]) = (0.0, 1.0);
                } else if count > 0 {
                    let std_dev = (self.squared_deviations[entry] / count as f64).sqrt();
                    self.lows[entry] = self.means[entry] - std_dev;
                    self.highs[entry] = self.means[entry] + std_dev;
                    self.absolute_deviations[entry] = count as f64 * std_dev;
                }
            }
        }
    }
}

/// The largest integer factor that stretches bytes from `low` to `high` without saturating, or 0 if
/// they never vary.
fn byte_factor(low: f64, high: f64) -> f64 {
    if high > low { (255.0 / (high - low)).floor() } else { 0.0 }
}
