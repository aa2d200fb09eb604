//! Feeds finished rows to the sequential test in their seeded order, whatever order they finish in.

use locarena_bundle::score::Measures;
use std::sync::Mutex;

use anyhow::Result;
use tokio::sync::watch;

use super::Plan;
use super::journal::State;
use locarena_base::locked;
use locarena_bundle::Settings;
use locarena_bundle::verdict::Stopping;

pub struct Frontier {
    /// None in a round of fixed size.
    test: Option<Mutex<Stopping>>,
    settings: Settings,
    position: watch::Sender<Position>,
    /// How far ahead of the test rows may start. What is spent on them is lost if it stops.
    window: usize,
}

#[derive(Clone, Copy, Default)]
struct Position {
    rows_taken: usize,
    /// The last of those rows ended the test.
    is_decided: bool,
}

impl Frontier {
    pub fn new(plan: &Plan) -> Result<Frontier> {
        let manifest = &plan.round.manifest;
        let settings = plan.resolved()?.settings;
        let terms = settings.terms(Measures::TODAY, plan.mode());
        let test = Stopping::new(&terms, plan.contestants.len());
        let rows_at_once = manifest.concurrency.div_ceil(plan.cells_per_row());
        Ok(Frontier {
            test: manifest.decision.sequential.then(|| Mutex::new(test)),
            settings,
            position: watch::Sender::new(Position::default()),
            window: rows_at_once + usize::from(manifest.concurrency > 1),
        })
    }

    /// The number of rows that decided the round, once they have.
    pub fn stop(&self) -> Option<usize> {
        let position = *self.position.borrow();
        position.is_decided.then_some(position.rows_taken)
    }

    /// Takes the rows that are ready, and says whether the verdict is in.
    pub fn advance(&self, plan: &Plan, state: &State) -> bool {
        let Some(test) = &self.test else { return false };
        let mut position = *self.position.borrow();
        while !position.is_decided
            && let Some(row) = plan.rows.get(position.rows_taken)
        {
            if !state.unevaluable.contains_key(&row.id) {
                let finished = state.rows.get(&row.id).zip(state.cells_of(plan, &row.id));
                let Some((record, mut cells)) = finished else {
                    break;
                };
                self.settings.score_row(Measures::TODAY, &mut cells);
                position.is_decided = locked(test).stops_after(record, &cells);
            }
            position.rows_taken += 1;
        }
        self.position.send_replace(position);
        position.is_decided
    }

    pub async fn wait_for_room(&self, row: usize) {
        if self.test.is_none() {
            return;
        }
        let has_room =
            |position: &Position| !position.is_decided && row < position.rows_taken + self.window;
        let _ = self.position.subscribe().wait_for(has_room).await;
    }
}
