//! The algorithms to check, and what is said of them.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use swingup::core::catch_panic;
use swingup::nn::Algorithm;

use crate::case::{Adjustment, Game, Subject};
use crate::checks::{Check, Verdict};
use crate::{Case, Plan, Skip, Trial};

/// Algorithms, their variants, and the settings that make them quick to check.
///
/// Settings are TOML assignments that semicolons separate, as in
/// `"agent.gamma = 0.9; network.hidden = [8]"`. A mistake in them fails the tests.
#[derive(Default)]
pub struct Suite {
    subjects: Vec<Subject>,
    variants: Vec<Variant>,
    adjustments: Vec<Adjustment>,
    waivers: Vec<Waiver>,
    may_skip: Option<fn(&Case, Skip) -> bool>,
    cases: OnceLock<Vec<Case>>,
}

struct Variant {
    algorithm: &'static str,
    settings: &'static str,
    is_game: bool,
    has_parts: bool,
    game: Game,
}

impl Variant {
    fn alone(algorithm: &'static str, settings: &'static str) -> Self {
        Self { algorithm, settings, is_game: false, has_parts: false, game: Game::Pair }
    }

    fn playing(self, game: Game) -> Self {
        Self { is_game: true, game, ..self }
    }
}

struct Waiver {
    check: &'static str,
    reason: &'static str,
    covers: fn(&Case) -> bool,
}

impl Suite {
    /// A suite of one algorithm.
    pub fn of<A: Algorithm>() -> Self {
        Self::default().and::<A>()
    }

    /// Adds an algorithm. It is checked with each kind of action that it accepts, and in a game
    /// too if it learns for all agents at once.
    pub fn and<A: Algorithm>(mut self) -> Self {
        self.subjects.push(Subject::of::<A>());
        let suite = self.variant(A::NAME, "");
        if A::PLAYS_GAMES { suite.game(A::NAME, "") } else { suite }
    }

    /// Also checks an algorithm with `settings` that change how it works.
    pub fn variant(self, algorithm: &'static str, settings: &'static str) -> Self {
        self.with(Variant::alone(algorithm, settings))
    }

    /// Also checks an algorithm in a game, as independent learners if it is for single agents.
    pub fn game(self, algorithm: &'static str, settings: &'static str) -> Self {
        self.with(Variant::alone(algorithm, settings).playing(Game::Pair))
    }

    /// Also checks an algorithm in a game of like agents, who have masks and may leave. With
    /// `agent.share_parameters = true` in `settings` they have one policy.
    pub fn team(self, algorithm: &'static str, settings: &'static str) -> Self {
        self.with(Variant::alone(algorithm, settings).playing(Game::Team))
    }

    /// Also checks an algorithm by self-play, where such agents take turns.
    pub fn turns(self, algorithm: &'static str, settings: &'static str) -> Self {
        self.with(Variant::alone(algorithm, settings).playing(Game::Turns))
    }

    /// Also checks an algorithm, with these settings, on a task that [has parts](Case::has_parts).
    pub fn parts(self, algorithm: &'static str, settings: &'static str) -> Self {
        self.with(Variant { has_parts: true, ..Variant::alone(algorithm, settings) })
    }

    fn with(mut self, variant: Variant) -> Self {
        self.variants.push(variant);
        self
    }

    /// Gives every algorithm these `settings` in the runs of `trial`.
    pub fn settings(self, trial: Trial, settings: &'static str) -> Self {
        self.adjust(trial, move |plan| plan.set(settings))
    }

    /// The same for algorithms that differ in their settings.
    pub fn adjust(
        mut self,
        trial: Trial,
        adjust: impl Fn(Plan) -> Plan + Send + Sync + 'static,
    ) -> Self {
        self.adjustments.push((trial, Arc::new(adjust)));
        self
    }

    /// Lets the check of this name pass over the cases that `covers`, and print the `reason`.
    pub fn waive(mut self, check: &str, reason: &'static str, covers: fn(&Case) -> bool) -> Self {
        self.waivers.push(Waiver { check: Check::named(check).name, reason, covers });
        self
    }

    /// Fails a check that applies to nothing, or that passes over a case against `may_skip`. An
    /// algorithm then cannot slip out of a check unnoticed, by losing its values for instance.
    pub fn strict(self, may_skip: fn(&Case, Skip) -> bool) -> Self {
        Self { may_skip: Some(may_skip), ..self }
    }

    /// One plain algorithm, alone.
    pub fn case(&self, algorithm: &str, is_continuous: bool) -> Case {
        let subject = self.subjects.iter().find(|subject| subject.name == algorithm);
        let subject = subject.unwrap_or_else(|| panic!("the suite has no algorithm `{algorithm}`"));
        Case::new(*subject, self.adjustments.clone(), is_continuous)
    }

    /// Runs a check of your own on each case that it `applies` to, and panics with all that fail.
    pub fn each(&self, applies: impl Fn(&Case) -> bool, check: impl Fn(&Case)) {
        let cases: Vec<_> = self.cases().iter().filter(|case| applies(case)).collect();
        assert!(!cases.is_empty(), "the test applies to nothing");
        run_all(&cases, |case| {
            check(case);
            Ok(())
        });
    }

    /// Runs the check of this name, as each test of [`tests!`](crate::tests!) does. It panics with
    /// all cases that fail, and prints those that it passes over.
    pub fn check(&self, name: &str) {
        let check = Check::named(name);
        let cases: Vec<_> = self.cases().iter().filter(|case| check.concerns(case)).collect();
        let skips = run_all(&cases, |case| {
            let waives = |waiver: &&Waiver| waiver.check == name && (waiver.covers)(case);
            let verdict = match self.waivers.iter().find(waives) {
                Some(waiver) => Err(Skip::Waived(waiver.reason)),
                None => (check.run)(case),
            };
            if let (Err(skip), Some(may_skip)) = (verdict, self.may_skip) {
                assert!(may_skip(case, skip), "it was passed over, as {skip}");
            }
            verdict
        });
        assert!(self.may_skip.is_none() || skips.len() < cases.len(), "it applies to nothing");
        // Unlike `eprint!`, this is not hidden when the test passes.
        _ = std::io::stderr().write_all(self.notes(name, &cases, &skips).as_bytes());
    }

    /// A line for each reason, with the algorithms that it excused.
    fn notes(&self, check: &str, cases: &[&Case], skips: &[(&Case, Skip)]) -> String {
        let mut lines: Vec<(Skip, Vec<String>)> = Vec::new();
        let mut note = |skip, who| match lines.iter_mut().find(|(other, _)| *other == skip) {
            Some((_, names)) => names.push(who),
            None => lines.push((skip, vec![who])),
        };
        for &Subject { name, .. } in &self.subjects {
            let all = cases.iter().filter(|case| case.algorithm == name).count();
            if all == 0 {
                note(Skip::OnlyGames, name.to_owned());
            }
            let own = skips.iter().filter(|(case, _)| case.algorithm == name);
            let mut own: Vec<_> = own.map(|&(_, skip)| skip).collect();
            own.sort_by_key(Skip::to_string);
            for same in own.chunk_by(PartialEq::eq) {
                let share = format!(" ({} of {all} cases)", same.len());
                note(same[0], format!("{name}{}", if same.len() < all { &share } else { "" }));
            }
        }
        let line = |(skip, names): (Skip, Vec<String>)| {
            format!("SKIPPED {check} for {}: {skip}\n", names.join(", "))
        };
        lines.into_iter().map(line).collect()
    }

    fn cases(&self) -> &[Case] {
        self.cases.get_or_init(|| {
            let cases: Vec<_> = self.variants.iter().flat_map(|one| self.cases_of(one)).collect();
            assert!(!self.subjects.is_empty(), "the suite has no algorithm");
            for Variant { algorithm, settings, is_game, has_parts, game } in &self.variants {
                let is_its = |case: &Case| {
                    (case.algorithm, case.variant) == (algorithm, settings)
                        && (case.is_game || !is_game)
                        && (case.has_parts, case.game) == (*has_parts, *game)
                };
                assert!(cases.iter().any(is_its), "no probe suits {algorithm} {settings}");
            }
            cases
        })
    }

    fn cases_of(&self, variant: &Variant) -> impl Iterator<Item = Case> {
        let &Variant { algorithm, settings, is_game, has_parts, game } = variant;
        let case = |is_continuous| {
            self.case(algorithm, is_continuous).with(settings, is_game).on(has_parts, game)
        };
        [false, true].map(case).into_iter().filter(|case| case.short_run().is_suitable())
    }
}

/// Checks the cases whose name contains the variable `CASE`, and gives those passed over.
fn run_all<'a>(cases: &[&'a Case], check: impl Fn(&Case) -> Verdict) -> Vec<(&'a Case, Skip)> {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let (mut skips, mut failures) = (Vec::new(), String::new());
    for &case in cases.iter().filter(|case| case.to_string().contains(&wanted)) {
        match catch_panic(|| check(case)) {
            Ok(verdict) => skips.extend(verdict.err().map(|skip| (case, skip))),
            Err(message) => failures += &format!("\nFAILED {case}: {message}"),
        }
    }
    assert!(failures.is_empty(), "{failures}");
    skips
}
