//! `journal.jsonl`: a run's events, a line each, written as they happen. Reading it back gives the [`State`].

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::bundle::ServerRecord;
use crate::cost::Charge;
use crate::evaluator::Step;
use crate::record::{Cell, RowRecord, Unevaluable, Usage};
use crate::support::{note, text};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CellKey {
    pub row: String,
    pub contestant: String,
    pub attempt: u32,
}

impl CellKey {
    pub fn new(row: &str, contestant: &str, attempt: u32) -> CellKey {
        CellKey {
            row: row.into(),
            contestant: contestant.into(),
            attempt,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    RowReady(RowRecord),
    Unevaluable(Unevaluable),
    Charge(Charge),
    Step {
        cell: CellKey,
        index: usize,
        step: Step,
    },
    CellDone {
        cell: Box<Cell>,
        server: Option<ServerRecord>,
    },
}

#[derive(Default)]
pub struct State {
    pub rows: HashMap<String, RowRecord>,
    pub unevaluable: HashMap<String, Unevaluable>,
    /// Finished, and not scored yet.
    pub cells: HashMap<CellKey, Cell>,
    /// Of the cells that an earlier process left unfinished.
    pub steps: HashMap<CellKey, Vec<Step>>,
    pub servers: BTreeMap<String, ServerRecord>,
    pub served_as: BTreeSet<String>,
    /// Of every reply, whether or not its cell was finished.
    pub usage_by_row: BTreeMap<String, Usage>,
    pub spent_usd: f64,
    /// The requests that were sent and have no reply, and the most that they can have cost.
    pub unanswered: i64,
    pub unanswered_usd: f64,
}

impl State {
    fn count_request(&mut self, change: i8, usd: f64) {
        self.unanswered += i64::from(change);
        self.unanswered_usd = if self.unanswered > 0 {
            self.unanswered_usd + f64::from(change) * usd
        } else {
            0.0
        };
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::RowReady(row) => drop(self.rows.insert(row.id.clone(), row)),
            Event::Unevaluable(row) => drop(self.unevaluable.insert(row.id.clone(), row)),
            Event::Charge(Charge::Reserved(usd)) => self.count_request(1, usd),
            Event::Charge(Charge::Refunded(usd)) => self.count_request(-1, usd),
            Event::Step {
                cell,
                step: Step::Model(step),
                ..
            } => {
                self.count_request(-1, step.reserved_usd);
                self.spent_usd += step.usage.cost_usd.unwrap_or(0.0);
                self.served_as.extend(step.served_as);
                self.usage_by_row
                    .entry(cell.row)
                    .and_modify(|all| *all = [*all, step.usage].into_iter().sum())
                    .or_insert(step.usage);
            }
            Event::Step { .. } => {}
            Event::CellDone { cell, server } => {
                let key = CellKey::new(&cell.row, &cell.contestant, cell.attempt);
                self.steps.remove(&key);
                self.servers
                    .extend(server.map(|server| (cell.contestant.clone(), server)));
                self.cells.insert(key, *cell);
            }
        }
    }

    fn recall(&mut self, event: Event) {
        match &event {
            // A mirror may have been added since, so the row is tried again.
            Event::Unevaluable(_) => return,
            Event::Step { cell, index, step } => {
                let steps = self.steps.entry(cell.clone()).or_default();
                steps.truncate(*index);
                // After a damaged line, the steps that built on it are of no use.
                steps.extend((steps.len() == *index).then(|| step.clone()));
            }
            _ => {}
        }
        self.apply(event);
    }
}

pub struct Journal {
    path: PathBuf,
    /// Gone after a failed write, so that nothing is ever appended to half a line.
    file: Option<File>,
}

impl Journal {
    pub fn open(path: &Path) -> Result<(Journal, State)> {
        let cant_open = || format!("can't write {}", path.display());
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)
            .with_context(cant_open)?;
        let (mut state, mut reader, mut line) =
            (State::default(), BufReader::new(&file), Vec::new());
        let (mut whole_bytes, mut damaged) = (0, 0);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            whole_bytes += line.len() as u64;
            serde_json::from_slice(&line)
                .map_or_else(|_| damaged += 1, |event| state.recall(event));
            line.clear();
        }
        if damaged > 0 {
            note(format!(
                "warning: {} has {}; that work is done again",
                path.display(),
                text::count(damaged, "damaged line")
            ));
        }
        file.set_len(whole_bytes).with_context(cant_open)?;
        Ok((
            Journal {
                path: path.to_path_buf(),
                file: Some(file),
            },
            state,
        ))
    }

    pub fn append(&mut self, event: &Event) -> Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        let mut file = self
            .file
            .take()
            .ok_or_else(|| anyhow!("{} can't be written", self.path.display()))?;
        file.write_all(&line).with_context(|| {
            format!("can't write {}; free some disk space", self.path.display())
        })?;
        self.file = Some(file);
        Ok(())
    }
}
