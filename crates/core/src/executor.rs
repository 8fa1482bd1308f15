use crate::Result;

/// Threads that can run two jobs side by side.
pub trait Pool: Sync {
    /// Runs both jobs once, and returns when both have.
    fn join(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send));
}

/// Runs independent jobs on a share of a [`Pool`].
///
/// A learner states which jobs are independent, and this decides only who runs them, so results
/// never depend on the number of threads. Each job gets a part of the share, to split further.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pool: Option<&'a dyn Pool>,
    threads: usize,
}

impl<'a> Executor<'a> {
    /// Runs everything on the calling thread.
    pub const SERIAL: Executor<'static> = Executor { pool: None, threads: 1 };

    /// Uses up to `threads` threads of `pool`.
    pub fn new(pool: &'a dyn Pool, threads: usize) -> Self {
        Self { pool: Some(pool), threads: threads.max(1) }
    }

    /// The threads in this share.
    pub fn threads(self) -> usize {
        self.threads
    }

    /// This share, cut to at most `threads`.
    pub fn at_most(self, threads: usize) -> Self {
        Self { threads: self.threads.min(threads).max(1), ..self }
    }

    /// Runs two jobs. The first stays on this thread, with whatever it has in its caches.
    pub fn both<A: Send, B: Send>(
        self,
        first: impl FnOnce(Self) -> A + Send,
        second: impl FnOnce(Self) -> B + Send,
    ) -> (A, B) {
        let Some(pool) = self.pool.filter(|_| self.threads > 1) else {
            return (first(self), second(self));
        };
        let (larger, smaller) = (self.threads.div_ceil(2), self.threads / 2);
        let (mut first, mut second, mut a, mut b) = (Some(first), Some(second), None, None);
        pool.join(&mut || a = first.take().map(|job| job(self.at_most(larger))), &mut || {
            b = second.take().map(|job| job(self.at_most(smaller)))
        });
        a.zip(b).expect("a pool runs both jobs")
    }

    /// Runs two jobs that can fail.
    pub fn try_both<A: Send, B: Send>(
        self,
        first: impl FnOnce(Self) -> Result<A> + Send,
        second: impl FnOnce(Self) -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let (a, b) = self.both(first, second);
        Ok((a?, b?))
    }

    /// Runs a job for each item, and gives the error of the first that fails.
    pub fn each<T: Send>(
        self,
        items: &mut [T],
        job: &(impl Fn(&mut T, Self) -> Result<()> + Sync),
    ) -> Result<()> {
        if self.threads == 1 || items.len() <= 1 {
            return items.iter_mut().try_for_each(|item| job(item, self));
        }
        let middle = (items.len() * self.threads.div_ceil(2)).div_ceil(self.threads);
        let (left, right) = items.split_at_mut(middle.min(items.len() - 1));
        self.try_both(|half| half.each(left, job), |half| half.each(right, job)).map(drop)
    }
}
