use swingup_core::{Executor, Result, Update};

/// An update in progress: the run's step count, and the threads that it may use.
///
/// An algorithm passes it on to its models, and says with [`join`](Self::join) and
/// [`each`](Self::each) which jobs are independent. Whether they then run at the same time never
/// changes a result.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The environment steps of all workers so far, which is the clock of every schedule.
    pub steps: u64,
    executor: Executor<'a>,
}

impl<'a> Context<'a> {
    /// The context of an update.
    pub fn of(update: &Update<'a>) -> Self {
        Self { steps: update.steps, executor: update.executor }
    }

    /// A context outside any run, for tests and tools.
    pub const ALONE: Context<'static> = Context { steps: 0, executor: Executor::SERIAL };

    /// Runs two independent jobs.
    #[inline]
    pub fn join<A: Send, B: Send>(
        self,
        first: impl FnOnce(Self) -> Result<A> + Send,
        second: impl FnOnce(Self) -> Result<B> + Send,
    ) -> Result<(A, B)> {
        self.executor.try_both(|half| first(self.on(half)), |half| second(self.on(half)))
    }

    /// Runs an independent job for each item.
    #[inline]
    pub fn each<T: Send>(
        self,
        items: &mut [T],
        job: impl Fn(&mut T, Self) -> Result<()> + Sync,
    ) -> Result<()> {
        self.executor.each(items, &|item, share| job(item, self.on(share)))
    }

    /// Runs `first` and later `second` for each item, where no item depends on another. `place`
    /// gives an item's index in `items`.
    pub fn each_in_two_stages<T: Send>(
        self,
        items: &mut [T],
        place: fn(&T) -> usize,
        first: impl Fn(&mut T, Self) -> Result<()> + Sync,
        second: impl Fn(&mut T, Self) -> Result<()> + Sync,
    ) -> Result<()> {
        // Jobs run in waves of one for each thread, so that three items keep two threads busy.
        // Rotating the list brings each wave's items to its front, and ends where it began.
        let (count, width) = (items.len(), self.executor.threads().min(items.len()).max(1));
        for finished in (0..2 * count).step_by(width) {
            let wave = width.min(2 * count - finished);
            self.each(&mut items[..wave], |item, cx| match place(item) < finished {
                true => second(item, cx),
                false => first(item, cx),
            })?;
            items.rotate_left(wave);
        }
        Ok(())
    }

    fn on(self, executor: Executor<'a>) -> Self {
        Self { executor, ..self }
    }
}

impl<'a> From<Context<'a>> for Executor<'a> {
    #[inline]
    fn from(context: Context<'a>) -> Self {
        context.executor
    }
}
