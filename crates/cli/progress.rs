//! What standard error shows of a long run: a bar on a terminal, and a plain line now and then in a log.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::{FormattedDuration, ProgressBar, ProgressFinish, ProgressStyle};

const BETWEEN_LINES: Duration = Duration::from_secs(30);

/// Writes a line to standard error. A closed log must not stop the run, as it would with `eprintln!`.
pub fn note(message: impl Display) {
    let _ = io::stderr().write_all(format!("hairyo: {message}\n").as_bytes());
}

pub struct Progress {
    bar: ProgressBar,
    text_bytes: AtomicU64,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn new(total: u64) -> Progress {
        let style =
            ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left{msg}").expect("the template is valid");
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        Progress { bar, text_bytes: AtomicU64::new(0), last_line: Mutex::new(Instant::now()) }
    }

    /// For work whose size is not known.
    pub fn counter(unit: &str) -> Progress {
        let progress = Progress::new(0);
        progress
            .bar
            .set_style(ProgressStyle::with_template("{pos} {prefix}, {per_sec}").expect("the template is valid"));
        progress.bar.set_prefix(unit.to_owned());
        progress
    }

    /// Adds `done` of the total, in which were `text_bytes`.
    pub fn advance(&self, done: u64, text_bytes: u64) {
        if text_bytes > 0 {
            let all = self.text_bytes.fetch_add(text_bytes, Relaxed) + text_bytes;
            self.bar.set_message(format!(", {:.1} MB/s", all as f64 / 1e6 / self.bar.elapsed().as_secs_f64()));
        }
        self.reach(|position| position + done);
    }

    /// Moves to a new position, given the old one.
    pub fn reach(&self, position: impl FnOnce(u64) -> u64) {
        let mut last_line = self.last_line.lock().expect("showing progress does not panic");
        self.bar.set_position(position(self.bar.position()));
        if self.bar.is_hidden() && last_line.elapsed() >= BETWEEN_LINES {
            *last_line = Instant::now();
            let (done, message) = (self.bar.position(), self.bar.message());
            match (100 * done).checked_div(self.bar.length().unwrap_or(0)) {
                Some(percent) => {
                    note(format_args!("{percent}% done, {} left{message}", FormattedDuration(self.bar.eta())))
                }
                None if message.is_empty() => note(format_args!("{done} {} done", self.bar.prefix())),
                None => note(format_args!("still at work{message}")),
            }
        }
    }

    /// Writes a line above the bar.
    pub fn note(&self, message: impl Display) {
        self.bar.suspend(|| note(message));
    }
}
