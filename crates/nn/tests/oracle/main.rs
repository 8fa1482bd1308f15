//! Everything that is differentiated by hand, against candle's autograd or a plain formula.

#![cfg(feature = "candle")]

mod distributions;
mod networks;
mod numbers;
mod optimizers;
