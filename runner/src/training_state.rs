//! The part of a checkpoint that a schedule owns.

use swingup_core::{Archive, Learner, Result, State};

use crate::group::Group;
use crate::snapshot::Snapshot;

/// A learner and its workers: everything that a checkpoint holds, but for the supervisor's parts.
pub(crate) struct TrainingState<'a, L: Learner> {
    learner: &'a mut L,
    groups: &'a mut [Group<L>],
    snapshot: Option<&'a mut Snapshot<L>>,
    /// Whether the checkpoint that was restored had no workers, as after one of them has failed.
    pub lacks_workers: bool,
}

impl<'a, L: Learner> TrainingState<'a, L> {
    pub(crate) fn new(learner: &'a mut L, groups: &'a mut [Group<L>]) -> Self {
        Self { learner, groups, snapshot: None, lacks_workers: false }
    }

    /// Adds what the workers of an overlapped run act with.
    pub(crate) fn with_snapshot(self, snapshot: Option<&'a mut Snapshot<L>>) -> Self {
        Self { snapshot, ..self }
    }
}

impl<L: Learner> State for TrainingState<'_, L> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("learner", self.learner)?;
        self.lacks_workers = archive.lacks("workers");
        match &mut self.snapshot {
            Some(snapshot) if archive.lacks("snapshot") => snapshot.take(self.learner)?,
            Some(snapshot) => archive.field("snapshot", &mut snapshot.learner)?,
            None => {}
        }
        if self.lacks_workers {
            return Ok(());
        }
        self.groups.sort_unstable_by_key(|group| group.experience.workers().start);
        self.groups.iter_mut().try_for_each(|group| archive.field("workers", group))
    }
}
