//! A search space: the values that each setting may take. A sampler sees only the unit cube.

use serde::Deserialize;
use swingup_core::settings::key;
use swingup_core::{Error, Result};
use toml::{Table, Value};

use crate::config::dotted;
use crate::config::effect::is_within;
use crate::config::overlay::tidy_key;

/// The settings and sections that must be alike for trials to be comparable.
const FIXED: [&str; 8] =
    ["algorithm", "env.name", "eval_env", "eval", "seed", "steps", "episodes", "preset"];

/// How a range is spread.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Scale {
    #[default]
    Linear,
    Log,
    /// Evenly in the logarithm of 1 / (1 − x), the horizon of a discount x.
    Horizon,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    pub low: f64,
    pub high: f64,
    #[serde(default)]
    pub scale: Scale,
}

impl Range {
    /// The number at `position`, from 0 to 1, with as few digits as are worth reading.
    fn at(self, position: f64) -> f64 {
        let Self { low, high, scale } = self;
        let geometric = |from: f64, to: f64| from * (to / from).powf(position);
        let number = match scale {
            Scale::Linear => low + (high - low) * position,
            Scale::Log => geometric(low, high),
            Scale::Horizon => 1.0 - geometric(1.0 - low, 1.0 - high),
        };
        // A narrow range needs more digits, and so does a discount near 1.
        let gap = if scale == Scale::Horizon { 1.0 - number } else { high - low };
        let digits = 3.0 + (number.abs() / gap).log10().max(0.0);
        rounded(number, digits as usize).clamp(low, high)
    }

    fn problem(self) -> Option<&'static str> {
        match self.scale {
            _ if !(self.low < self.high && (self.high - self.low).is_finite()) => {
                Some("needs finite bounds, with `low` below `high`")
            }
            Scale::Log if self.low <= 0.0 => Some("needs a `low` above 0 for the scale \"log\""),
            Scale::Horizon if self.high >= 1.0 => {
                Some("needs a `high` below 1 for the scale \"horizon\"")
            }
            _ => None,
        }
    }
}

fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

pub(super) enum Values {
    Choices(Vec<Value>),
    Reals(Range),
    Integers(Range),
    /// This schedule, scaled so that its first value is in the range.
    Schedules(Table, Range),
}

impl Values {
    /// The values in `range` of the same kind as the setting's `usual` one.
    pub(super) fn like(usual: &Value, range: Range) -> Self {
        match usual {
            Value::Integer(_) => Self::Integers(range),
            Value::Table(schedule) if schedule.contains_key("from") => {
                Self::Schedules(schedule.clone(), range)
            }
            _ => Self::Reals(range),
        }
    }

    fn at(&self, position: f64) -> Value {
        let index = |count: usize| ((position * count as f64) as usize).min(count - 1);
        match self {
            Self::Choices(all) => all[index(all.len())].clone(),
            Self::Reals(range) => range.at(position).into(),
            Self::Integers(range) => {
                // The bounds get as wide a share as the numbers between them.
                let (low, high) = (range.low.ceil(), range.high.floor());
                let wider = Range { low: low - 0.499, high: high + 0.499, ..*range };
                (wider.at(position).round() as i64).into()
            }
            Self::Schedules(usual, range) => {
                let (mut schedule, from) = (usual.clone(), range.at(position));
                let end = |key| usual.get(key).and_then(number);
                if let Some((was, to)) = end("from").filter(|&was| was != 0.0).zip(end("to")) {
                    schedule.insert("to".into(), rounded(to * from / was, 3).into());
                }
                schedule.insert("from".into(), from.into());
                schedule.into()
            }
        }
    }
}

/// The dotted keys that are searched, and their values.
#[derive(Default)]
pub(super) struct Space(pub Vec<(String, Values)>);

impl Space {
    /// Adds the lists and ranges of a user's `section`. `settings` are those that the search starts from.
    pub(super) fn extend(&mut self, section: &str, table: &Table, settings: &Table) -> Result<()> {
        for (name, value) in table {
            let name = key(section, &tidy_key(name));
            let is_range =
                |inner: &Table| ["low", "high"].iter().any(|&end| inner.contains_key(end));
            if let Some(inner) = value.as_table().filter(|inner| !is_range(inner)) {
                self.extend(&name, inner, settings)?;
                continue;
            }
            let values = read_values(&name, value, dotted::get(settings, &name))
                .map_err(|problem| Error::setting(format!("space.{name}"), problem))?;
            self.0.retain(|(earlier, _)| *earlier != name);
            self.0.push((name, values));
        }
        Ok(())
    }

    /// Each key, and its value at `point`.
    pub(super) fn at(&self, point: &[f64]) -> Table {
        self.0.iter().zip(point).map(|((key, values), &at)| (key.clone(), values.at(at))).collect()
    }

    /// Points that between them have both ends of every range, and every choice.
    pub(super) fn extremes(&self) -> Vec<Vec<f64>> {
        let count = |(_, values): &(String, Values)| match values {
            Values::Choices(all) => all.len(),
            _ => 2,
        };
        let counts: Vec<_> = self.0.iter().map(count).collect();
        let position =
            |index: usize, count: usize| (index as f64 / (count.max(2) - 1) as f64).min(1.0);
        let point = |index| counts.iter().map(|&count| position(index, count)).collect();
        (0..counts.iter().copied().max().unwrap_or(0)).map(point).collect()
    }

    /// A line for each key. Two spaces are the same if these are.
    pub(super) fn describe(&self) -> Vec<String> {
        let line = |(key, values): &(String, Values)| match values {
            Values::Choices(all) => format!("{key}: one of {}", Value::from(all.clone())),
            Values::Reals(range) | Values::Integers(range) | Values::Schedules(_, range) => {
                let (low, high) = match values {
                    Values::Integers(_) => (range.low.ceil(), range.high.floor()),
                    _ => (rounded(range.low, 6), rounded(range.high, 6)),
                };
                let scale = ["linear", "log", "horizon"][range.scale as usize];
                format!("{key}: {low} to {high}, {scale}")
            }
        };
        self.0.iter().map(line).collect()
    }
}

fn read_values(key: &str, value: &Value, usual: Option<&Value>) -> Result<Values, String> {
    if FIXED.iter().any(|fixed| is_within(key, fixed)) || key == "env" {
        return Err(
            "cannot be searched, since trials must be comparable; a sweep can vary it".into()
        );
    }
    let bounds = match value {
        Value::Array(all) if !all.is_empty() => return Ok(Values::Choices(all.clone())),
        Value::Table(bounds) => bounds,
        _ => {
            return Err(format!(
                "is {value}, but must be a list of values, or have a `low` and a `high`"
            ));
        }
    };
    let range: Range = value.clone().try_into().map_err(|error: toml::de::Error| {
        format!("cannot be read as `low`, `high` and `scale`: {}", error.message())
    })?;
    range.problem().map_or(Ok(()), Err)?;
    // Where the setting is "auto" or an environment's option, only the bounds tell its kind.
    let bound = if bounds["low"].is_integer() { &bounds["high"] } else { &bounds["low"] };
    let is_undeclared = |usual: &&Value| usual.is_str() || is_within(key, "env");
    match Values::like(usual.filter(|usual| !is_undeclared(usual)).unwrap_or(bound), range) {
        Values::Integers(_) if range.low.ceil() > range.high => {
            Err("takes whole numbers, and its range has none".into())
        }
        Values::Integers(_) if range.scale == Scale::Horizon => {
            Err("takes whole numbers, so its scale cannot be \"horizon\"".into())
        }
        values => Ok(values),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn space(ranges: &str) -> Result<Space> {
        let usual = "whole = 3\nreal = 0.5\nrate = { from = 1e-3, to = 1e-4, steps = 9 }";
        let mut space = Space::default();
        space.extend("", &ranges.parse().unwrap(), &usual.parse().unwrap()).map(|()| space)
    }

    #[test]
    fn values_follow_their_scale_and_the_kind_of_their_setting() {
        for (range, position, expected) in [
            ("real = { low = 0, high = 1 }", 0.25, "real = 0.25"),
            ("real = { low = 1e-4, high = 1, scale = 'log' }", 0.5, "real = 0.01"),
            ("real = { low = 0.9, high = 0.999, scale = 'horizon' }", 0.5, "real = 0.99"),
            ("real = { low = 1000, high = 1001 }", 0.25, "real = 1000.25"),
            ("whole = { low = 1, high = 4 }", 0.24, "whole = 1"),
            ("whole = { low = 1, high = 4.0 }", 1.0, "whole = 4"),
            ("rate = { low = 0, high = 1 }", 0.5, "rate = { from = 0.5, to = 0.05, steps = 9 }"),
            ("a.b = ['x', 'y']", 1.0, "'a.b' = 'y'"),
        ] {
            assert_eq!(space(range).unwrap().at(&[position]), expected.parse().unwrap(), "{range}");
        }
    }

    #[test]
    fn the_extremes_have_every_choice_and_bound() {
        let space = space("a = [1, 2, 3, 4]\nb = [7]\nreal = { low = 0, high = 2 }").unwrap();
        let values = |key| -> Vec<_> {
            space.extremes().iter().map(|point| number(&space.at(point)[key]).unwrap()).collect()
        };
        assert_eq!(["a", "b", "real"].map(values), [[1., 2., 3., 4.], [7.; 4], [0., 2., 2., 2.]]);
    }
}
