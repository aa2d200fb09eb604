//! Shows a run's events on stderr: a bar on a terminal, and now and then a line elsewhere.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::journal::Event;
use locarena_base::{locked, note};

const LINE_EVERY: Duration = Duration::from_secs(20);

pub struct Progress {
    bar: ProgressBar,
    cells_per_row: u64,
    last_line: Mutex<Instant>,
    warned: Mutex<HashSet<String>>,
}

impl Progress {
    pub fn new(rows: usize, cells_per_row: usize, done: usize) -> Progress {
        let bar = ProgressBar::new((rows * cells_per_row) as u64).with_position(done as u64);
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} cells, {elapsed} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        bar.set_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Progress {
            bar,
            cells_per_row: cells_per_row as u64,
            last_line: Mutex::new(Instant::now()),
            warned: Mutex::default(),
        }
    }

    pub fn show(&self, event: &Event, spent_usd: f64) {
        match event {
            Event::CellDone { .. } => self.advance(spent_usd),
            Event::Unevaluable(_) => self.bar.dec_length(self.cells_per_row),
            _ => {}
        }
    }

    pub fn advance(&self, spent_usd: f64) {
        self.bar.inc(1);
        let spent = if spent_usd > 0.0 {
            format!("${spent_usd:.2}")
        } else {
            String::new()
        };
        self.bar.set_message(spent);
        let mut last_line = locked(&self.last_line);
        if self.bar.is_hidden() && last_line.elapsed() > LINE_EVERY {
            *last_line = Instant::now();
            let done = self.bar.position();
            let total = self.bar.length().unwrap_or(0);
            let line = format!("{done}/{total} cells {}", self.bar.message());
            note(line.trim_end());
        }
    }

    pub fn say(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    /// A server that fails one cell tends to fail them all, and once is enough to hear of it.
    pub fn warn_once(&self, topic: String, message: String) {
        if locked(&self.warned).insert(topic) {
            self.say(|| note(message));
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
