//! Settings that carry their own defaults, ranges and documentation.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, limits};

/// The range of a numeric setting.
#[derive(Clone, Copy, Debug)]
pub struct Allowed {
    low: f64,
    high: f64,
    zero: bool,
}

impl Allowed {
    /// Any finite number.
    pub const ANY: Self = Self::between(f64::MIN, f64::MAX);
    /// From 0 to 1.
    pub const FRACTION: Self = Self::between(0.0, 1.0);
    /// Above 0, and at most 1.
    pub const SHARE: Self = Self { zero: false, ..Self::FRACTION };
    /// 0 or more.
    pub const NOT_NEGATIVE: Self = Self::between(0.0, f64::MAX);
    /// Above 0.
    pub const POSITIVE: Self = Self { zero: false, ..Self::NOT_NEGATIVE };
    /// A number of rows.
    pub const BATCH: Self = Self::count(limits::BATCH);
    /// A number of environment steps, or 0.
    pub const STEPS: Self = Self::between(0.0, limits::STEPS as f64);

    /// From `low` to `high`, both included.
    pub const fn between(low: f64, high: f64) -> Self {
        Self { low, high, zero: true }
    }

    /// From 1 to `most`.
    pub const fn count(most: usize) -> Self {
        Self::between(1.0, most as f64)
    }

    pub(crate) const fn or_zero(self) -> Self {
        Self { zero: true, ..self }
    }

    fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value) && (self.zero || value != 0.0)
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { low, high, zero } = *self;
        match (low == f64::MIN, high == f64::MAX, zero) {
            (true, ..) => write!(f, "a finite number"),
            (_, true, true) => write!(f, "finite and at least {low}"),
            (_, true, false) => write!(f, "finite and above 0"),
            (_, false, true) => write!(f, "from {low} to {high}"),
            (_, false, false) => write!(f, "above 0 and at most {high}"),
        }
    }
}

/// The documentation of one setting.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its key.
    pub name: &'static str,
    /// Its doc comment, a line for each line.
    pub doc: &'static str,
    /// The settings inside it, if it is a section.
    pub fields: Vec<Field>,
}

/// A value or a section of values that a user can set. [`settings!`](crate::settings!) and
/// [`choices!`](crate::choices!) implement it.
pub trait Setting: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Refuses numbers outside `allowed`. `name` is the full key, for the message.
    fn check(&self, _name: &str, _allowed: Allowed) -> Result<()> {
        Ok(())
    }

    /// The settings inside this one.
    fn fields() -> Vec<Field> {
        Vec::new()
    }
}

macro_rules! numeric {
    ($($number:ty),*) => {$(
        impl Setting for $number {
            fn check(&self, name: &str, allowed: Allowed) -> Result<()> {
                match allowed.contains(*self as f64) {
                    true => Ok(()),
                    false => Err(Error::setting(name, format!("is {self}, but must be {allowed}"))),
                }
            }
        }
    )*};
}
numeric!(f32, f64, u32, u64, usize);

impl Setting for bool {}
impl Setting for String {}

impl<T: Setting> Setting for Vec<T> {
    fn check(&self, name: &str, allowed: Allowed) -> Result<()> {
        let mut items = self.iter().enumerate();
        items.try_for_each(|(index, item)| item.check(&format!("{name}[{index}]"), allowed))
    }
}

/// A number that Swingup works out unless it is given. In TOML it is `"auto"` or the number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected \"auto\" or a number")]
pub enum Auto<T> {
    /// Work it out.
    #[default]
    Auto,
    /// Use this.
    #[serde(untagged)]
    Given(T),
}

impl<T> Auto<T> {
    /// The number, if one is given.
    pub fn given(self) -> Option<T> {
        match self {
            Self::Auto => None,
            Self::Given(value) => Some(value),
        }
    }
}

impl<T> From<T> for Auto<T> {
    fn from(value: T) -> Self {
        Self::Given(value)
    }
}

impl<T: Setting> Setting for Auto<T> {
    fn check(&self, name: &str, allowed: Allowed) -> Result<()> {
        self.clone().given().map_or(Ok(()), |value| value.check(name, allowed))
    }
}

/// The full key of `field` in the section `section`, which is empty at the top.
pub fn key(section: &str, field: &str) -> String {
    if section.is_empty() { field.to_owned() } else { format!("{section}.{field}") }
}

/// Declares a struct of settings, each with its documentation, default and range. The calling
/// crate must depend on `serde`. The struct may have const generics, which its defaults can use.
///
/// ```
/// use swingup_core::settings::{Allowed, Setting};
///
/// swingup_core::settings! {
///     /// A cart on a track.
///     pub struct Cart {
///         /// The mass in kilograms.
///         mass: f32 = 1.0 => Allowed::POSITIVE,
///         /// Whether the track has ends.
///         walls: bool = true,
///     }
/// }
/// let error = Cart { mass: -1.0, ..Cart::default() }.check("env", Allowed::ANY).unwrap_err();
/// assert_eq!(error.to_string(), "`env.mass` is -1, but must be finite and above 0");
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident $(<$(const $constant:ident: $kind:ty),+ $(,)?>)? {$(
            $(#[doc = $doc:literal])*
            $field:ident: $type:ty = $default:expr $(=> $allowed:expr)?,
        )*}
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        // A bare `default` would rule out const generics.
        #[serde(default = "Default::default", deny_unknown_fields)]
        $visibility struct $name $(<$(const $constant: $kind),+>)? {$(
            $(#[doc = $doc])*
            pub $field: $type,
        )*}

        impl $(<$(const $constant: $kind),+>)? Default for $name $(<$($constant),+>)? {
            fn default() -> Self {
                Self { $($field: $default),* }
            }
        }

        impl $(<$(const $constant: $kind),+>)? $crate::settings::Setting
            for $name $(<$($constant),+>)?
        {
            fn check(&self, _section: &str, _: $crate::settings::Allowed) -> $crate::Result<()> {
                $($crate::settings::Setting::check(
                    &self.$field,
                    &$crate::settings::key(_section, stringify!($field)),
                    [$($allowed,)? $crate::settings::Allowed::ANY][0],
                )?;)*
                Ok(())
            }

            fn fields() -> Vec<$crate::settings::Field> {
                vec![$($crate::settings::Field {
                    name: stringify!($field),
                    doc: concat!($($doc, "\n"),*),
                    fields: <$type as $crate::settings::Setting>::fields(),
                }),*]
            }
        }
    };
}

/// Declares an enum that is a setting, spelt in kebab case in TOML.
#[macro_export]
macro_rules! choices {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        $visibility enum $name { $($variants)* }

        impl $crate::settings::Setting for $name {}
    };
}
