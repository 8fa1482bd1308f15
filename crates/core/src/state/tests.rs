use std::io::Cursor;

use super::BlockChange::{Added, Renamed};
use super::*;
use crate::{Rng, Stream};

fn saved(state: &mut impl State) -> Vec<u8> {
    let mut bytes = Vec::new();
    Archive::saving(&mut bytes).field("all", state).unwrap();
    bytes
}

fn load(bytes: &[u8], state: &mut impl State, changes: &[BlockChange]) -> Result<()> {
    let mut archive = Archive::open(Cursor::new(bytes.to_vec()), 0..bytes.len() as u64, changes)?;
    archive.field("all", state)?;
    archive.finish()
}

#[track_caller]
fn assert_refused(result: Result<()>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

struct Sample {
    flags: Vec<bool>,
    count: usize,
    rng: Rng,
}
state!(Sample: flags, count, rng; valid if |sample| sample.count < 10);

fn sample(flags: &[bool], count: usize, seed: u64) -> Sample {
    Sample { flags: flags.to_vec(), count, rng: Stream::new(seed).rng() }
}

#[test]
fn state_comes_back_whole() {
    let (mut original, mut loaded) = (sample(&[true, false], 7, 1), sample(&[false; 2], 0, 2));
    load(&saved(&mut original), &mut loaded, &[]).unwrap();
    assert_eq!((&loaded.flags, loaded.count), (&original.flags, 7));
    assert_eq!(loaded.rng.normal(), original.rng.normal());
}

#[test]
fn another_size_is_refused_by_name() {
    let bytes = saved(&mut sample(&[true], 0, 1));
    assert_refused(load(&bytes, &mut sample(&[true; 2], 0, 1), &[]), "`all.flags` does not fit");
}

#[test]
fn every_truncation_is_refused() {
    let mut state = sample(&[true], 0, 1);
    let bytes = saved(&mut state);
    for len in 0..bytes.len() {
        assert!(Archive::loading(&mut &bytes[..len]).field("all", &mut state).is_err(), "{len}");
    }
}

struct Earlier {
    mean: f32,
    spread: f32,
}
state!(Earlier: mean, spread);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Later {
    variance: f32,
    low: f32,
    mean: f32,
}
state!(Later: variance, low, mean);

fn earlier() -> Vec<u8> {
    saved(&mut [1.0, 2.0].map(|mean| Earlier { mean, spread: 10.0 * mean }))
}

#[test]
fn blocks_are_reordered_defaulted_and_renamed_only_as_declared() {
    let [renamed, added] = [Renamed { from: "spread", to: "variance" }, Added("all.low")];
    let load_with = |changes: &[BlockChange]| {
        let mut later = [Later { variance: 0.0, low: -7.0, mean: 0.0 }; 2];
        load(&earlier(), &mut later, changes).map(|()| later)
    };
    let expected = [1.0, 2.0].map(|mean| Later { variance: 10.0 * mean, low: -7.0, mean });
    assert_eq!(load_with(&[renamed, added]).unwrap(), expected);

    assert_refused(load_with(&[added]).map(drop), "lacks `all.variance`");
    assert_refused(load_with(&[renamed, Added("lo")]).map(drop), "lacks `all.low`");
    assert_refused(load_with(&[Added("variance"), added]).map(drop), "such as `all.spread`");
}

#[test]
fn a_type_can_ask_what_is_missing() {
    let bytes = earlier();
    let mut reader = &bytes[..];
    let mut archive = Archive::loading(&mut reader);
    let names = ["all", "all.mean", "all.me", "all.low"];
    assert_eq!(names.map(|name| archive.lacks(name)), [false, false, true, true]);
    for _ in 0..2 {
        archive.field("all.mean", &mut 0.0_f32).unwrap();
    }
    assert!(archive.lacks("all.mean"));
    assert!(!Archive::saving(&mut Vec::new()).lacks("all"));
}
