//! Scores in games that take turns. The mean return of a zero-sum game says nothing, so a policy
//! plays each seat in turn against an opponent.

use std::cmp::Ordering;
use std::sync::atomic::AtomicBool;

use swingup_core::{Error, Metrics, Result, Stream};
use swingup_nn::Policy;

use crate::evaluate::Request;
use crate::play::Seat;
use crate::{Evaluation, Evaluator};

const RESULTS: [&str; 2] = ["wins", "losses"];

/// How the return of one `seat` compares with the best of the other `returns`: a win, a draw or a loss.
pub fn standing(returns: &[f64], seat: usize) -> Ordering {
    let others = returns.iter().enumerate().filter(|&(other, _)| other != seat);
    let best = others.fold(f64::NEG_INFINITY, |best, (_, &total)| best.max(total));
    returns[seat].partial_cmp(&best).unwrap_or(Ordering::Equal)
}

pub(crate) fn record_result(returns: &[f64], seat: usize, measures: &mut Metrics) {
    for (name, result) in RESULTS.into_iter().zip([Ordering::Greater, Ordering::Less]) {
        measures.record(name, (standing(returns, seat) == result).into());
    }
}

impl Evaluator {
    /// [`evaluate_unless`](Self::evaluate_unless) in a game that takes turns, with `opponent` in
    /// the other seats. That samples its actions, so that the games differ.
    pub fn evaluate_against(
        &mut self,
        stop: &AtomicBool,
        (policy, opponent): (&mut Policy, &mut Policy),
        episodes: usize,
        stream: Stream,
        sample: bool,
    ) -> Result<Option<Evaluation>> {
        if !policy.spec().takes_turns() {
            return Err(Error::setting("against", "needs a game that takes turns"));
        }
        let request = Request::whole(episodes, stream, sample);
        self.run_seats(stop, policy, std::slice::from_mut(opponent), request)
    }

    /// Splits the episodes evenly over the seats and the `opponents`, and rounds each share up.
    /// With none, the opponent is the game's own, or else random.
    pub(crate) fn run_seats(
        &mut self,
        stop: &AtomicBool,
        policy: &mut Policy,
        opponents: &mut [Policy],
        request: Request,
    ) -> Result<Option<Evaluation>> {
        let (players, rounds) = (Vec::from_iter(policy.spec().players()), opponents.len().max(1));
        let matches = players.len() * rounds;
        let (mut all, mut measures) = (Evaluation::default(), Metrics::default());
        for (index, player) in players.into_iter().enumerate() {
            let first = all.returns.len();
            for round in 0..rounds {
                let share = Request {
                    episodes: request.episodes.div_ceil(matches),
                    stream: request.stream.part((index * rounds + round) as u64),
                    most_steps: request.most_steps.map(|steps| steps / matches as u64),
                    ..request
                };
                let seat = Seat { index, opponent: opponents.get_mut(round) };
                let Some(played) = self.play(stop, (policy, Some(seat)), share)? else {
                    return Ok(None);
                };
                for &(name, mean) in &played.measures {
                    measures.record(name, mean as f32);
                    if RESULTS.contains(&name) {
                        let own = Metrics::name(&format!("{}_{name}", player.name));
                        measures.record(own, mean as f32);
                    }
                }
                all.add(played);
            }
            let own = &all.returns[first..];
            all.players.push((player.name, own.iter().sum::<f64>() / own.len() as f64));
        }
        all.mean_length /= all.returns.len() as f64;
        all.measures.extend(measures.take_means());
        Ok(Some(all))
    }
}
