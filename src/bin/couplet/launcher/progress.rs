//! The progress bar, warnings, and word of tasks that are slow to register.

use std::time::{Duration, Instant};

use couplet::{
    Origin, Result,
    experiment::Experiment,
    launch::{Purpose, Supervisor, command::Warnings},
};
use indicatif::{ProgressBar, ProgressStyle};

const STEPS: f64 = 10_000.0;

pub struct StatusLine<'a> {
    supervisor: &'a Supervisor,
    /// It draws only on a terminal.
    bar: ProgressBar,
    origin: Option<Origin>,
    end: Option<f64>,
    began: Instant,
    next_notice: Duration,
    warnings: Warnings<'a>,
}

impl<'a> StatusLine<'a> {
    pub fn new(
        experiment: &Experiment,
        supervisor: &'a Supervisor,
        purpose: Purpose,
    ) -> Result<Self> {
        let end = experiment
            .run
            .end_time()?
            .filter(|_| purpose == Purpose::Run);
        let template = match end {
            Some(_) => "{prefix} [{bar:30}] {percent:>3}% {eta:>4} left  {wide_msg}",
            None => "{prefix} {spinner} {elapsed}  {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(STEPS as u64).with_style(style.progress_chars("=> "));
        Ok(Self {
            supervisor,
            bar: bar.with_prefix(experiment.run.name.clone().unwrap_or_default()),
            origin: experiment.run.origin()?,
            end,
            began: Instant::now(),
            next_notice: Duration::from_secs(10),
            warnings: Warnings::new(supervisor, purpose),
        })
    }

    fn warn(&mut self) {
        for warning in self.warnings.take_new() {
            self.bar
                .suspend(|| crate::tell(format_args!("warning: {warning}")));
        }
    }

    pub fn update(&mut self) {
        self.warn();
        if let Some(awaited) = self.supervisor.awaited() {
            if self.began.elapsed() >= self.next_notice {
                let waited = self.next_notice.as_secs();
                self.bar.suspend(|| {
                    crate::tell(format_args!(
                        "still waiting for {awaited} to register, after {waited} s"
                    ))
                });
                self.next_notice *= 2;
            }
            self.bar.reset_eta();
            return self.bar.set_message(format!("waiting for {awaited}"));
        }
        let (start, time) = (self.supervisor.start_time(), self.supervisor.time());
        if let Some(end) = self.end {
            self.bar
                .set_position(((time - start) / (end - start) * STEPS) as u64);
        }
        self.bar.set_message(match self.origin {
            Some(origin) => origin.date_at(time).to_string(),
            None => format!("t = {time} s"),
        });
    }
}

impl Drop for StatusLine<'_> {
    fn drop(&mut self) {
        self.warn();
        self.bar.finish_and_clear();
    }
}
