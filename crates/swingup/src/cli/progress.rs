//! Progress on standard error: bars on a terminal, and plain lines elsewhere.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use swingup_runner::{Hook, Progress};

use crate::Config;

const TEMPLATE: &str = "{prefix} {wide_bar} {percent:>3}% {msg}, {eta} left";
const REDRAW: Duration = Duration::from_millis(80);
const PLAIN_LINE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Display(MultiProgress);

impl Display {
    /// Prints a line above the bars.
    pub(super) fn say(&self, line: &str) {
        self.0.suspend(|| eprintln!("{line}"));
    }

    /// Shows one run, until the hook is dropped.
    pub(super) fn follow<'a>(&'a self, label: &'a str, config: &Config) -> Hook<'a> {
        let counts_steps = config.run.steps > 0;
        let style =
            ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar =
            ProgressBar::new(if counts_steps { config.run.steps } else { config.run.episodes });
        let bar = self.0.add(
            bar.with_style(style)
                .with_prefix(label.to_owned())
                .with_finish(ProgressFinish::AndClear),
        );
        let (is_plain, mut shown) = (self.0.is_hidden(), Instant::now());
        Box::new(move |progress: &Progress| {
            if shown.elapsed() >= if is_plain { PLAIN_LINE } else { REDRAW } {
                shown = Instant::now();
                let speed = HumanCount((progress.steps as f64 / progress.seconds) as u64);
                let recent = progress
                    .recent_return
                    .map_or(String::new(), |recent| format!(", return {recent:.1}"));
                let status = format!("{} steps, {speed}/s{recent}", HumanCount(progress.steps));
                if is_plain {
                    self.say(&format!("{label}: {status}"));
                }
                bar.set_message(status);
                bar.set_position(if counts_steps { progress.steps } else { progress.episodes });
            }
            ControlFlow::Continue(())
        })
    }
}
