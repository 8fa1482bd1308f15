//! Games for two who take turns to put marks on a grid, until one of them has a line.
//!
//! They step as those of PettingZoo 1.28 do, with its agents' names and spaces.
//!
//! - Observation: a mask of the legal moves, which is empty while the seat waits; and the board,
//!   with a channel for the seat's own marks and one for the other's.
//! - Reward: 1 for the winner and -1 for the loser, or nothing in a draw. A masked move is an error.

mod game;
mod opponent;
mod picture;
mod position;
mod rules;
#[cfg(test)]
mod tests;

pub use game::BoardGame;
pub use opponent::{BoardSettings, Opponent};

/// Three in a line on a grid of 3 by 3 (`tictactoe_v3`), for `player_1` and `player_2`. An action is
/// a square, counted row by row.
pub type TicTacToe = BoardGame<rules::ThreeInALine>;

/// Four in a line on an upright grid of 6 rows by 7 columns (`connect_four_v3`), for `player_0` and
/// `player_1`. An action is a column, in which the disc falls.
pub type ConnectFour = BoardGame<rules::FourInALine>;
