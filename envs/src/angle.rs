use std::f64::consts::{PI, TAU};

/// An angle from -π to π, with its sine and cosine. The end of one step needs them for the
/// observation and the start of the next for the forces, so they are worked out once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Angle {
    pub radians: f64,
    pub sin: f64,
    pub cos: f64,
}

swingup_core::state!(Angle: radians, sin, cos);

impl Angle {
    #[inline]
    pub fn new(mut radians: f64) -> Self {
        if radians.abs() > PI {
            radians -= TAU * (radians / TAU).round();
        }
        let (sin, cos) = radians.sin_cos();
        Self { radians, sin, cos }
    }
}

impl Default for Angle {
    fn default() -> Self {
        Self::new(0.0)
    }
}
