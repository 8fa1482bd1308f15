//! The contract for Swingup's own algorithms, and the checks that concern only some of them.
//! `CASE=sac cargo test -p swingup-contract` runs only the cases whose name has "sac".

mod departures;
mod equivalences;
mod games;
mod goals;
mod learning;
mod masks;
mod memory;
mod metrics;
mod mixed_actions;
mod pixels;
mod runs;
mod scaling;
mod scripted;
mod single_answers;
mod suite;
mod updates;

swingup_contract::tests!(suite::SUITE);
