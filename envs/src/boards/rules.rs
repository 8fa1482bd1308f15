//! The size of each game's board, and what wins it.

/// What sets one game apart.
pub trait Rules: Copy + Default {
    const NAME: &str;
    const PLAYERS: [&str; 2];
    const ROWS: usize;
    const COLUMNS: usize;
    /// The marks in a winning line.
    const LINE: usize;
    /// Whether a move names a column, and not a square.
    const FALLS: bool;
    const MOVES: usize = if Self::FALLS { Self::COLUMNS } else { Self::ROWS * Self::COLUMNS };
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreeInALine;

impl Rules for ThreeInALine {
    const NAME: &str = "tic-tac-toe";
    const PLAYERS: [&str; 2] = ["player_1", "player_2"];
    const ROWS: usize = 3;
    const COLUMNS: usize = 3;
    const LINE: usize = 3;
    const FALLS: bool = false;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FourInALine;

impl Rules for FourInALine {
    const NAME: &str = "connect-four";
    const PLAYERS: [&str; 2] = ["player_0", "player_1"];
    const ROWS: usize = 6;
    const COLUMNS: usize = 7;
    const LINE: usize = 4;
    const FALLS: bool = true;
}
