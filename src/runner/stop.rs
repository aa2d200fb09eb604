//! Feeds finished rows to the sequential test in their seeded order, whatever order they finish in.

use std::sync::Mutex;

use anyhow::Result;
use tokio::sync::watch;

use super::Plan;
use super::journal::State;
use super::record::cells_of;
use crate::bundle::Settings;
use crate::record::ScoringVersion;
use crate::support::locked;
use crate::verdict::Stopping;

pub struct Frontier {
    /// None in a round of fixed size.
    test: Option<Mutex<Stopping>>,
    settings: Settings,
    /// How many rows the test has taken, and whether the last of them ended it.
    taken: watch::Sender<(usize, bool)>,
    /// How far ahead of the test rows may start. What is spent on them is lost if it stops.
    window: usize,
}

impl Frontier {
    pub fn new(plan: &Plan) -> Result<Frontier> {
        let manifest = &plan.round.manifest;
        Ok(Frontier {
            test: manifest.decision.sequential.then(|| {
                Mutex::new(Stopping::new(
                    ScoringVersion::LATEST,
                    &manifest.decision,
                    plan.contestants.len(),
                ))
            }),
            settings: plan.resolved()?.settings,
            taken: watch::Sender::new((0, false)),
            window: manifest.concurrency.div_ceil(plan.cells_per_row())
                + usize::from(manifest.concurrency > 1),
        })
    }

    /// The number of rows that decided the round, once they have.
    pub fn stop(&self) -> Option<usize> {
        let (taken, stopped) = *self.taken.borrow();
        stopped.then_some(taken)
    }

    /// Takes the rows that are ready, and says whether the verdict is in.
    pub fn advance(&self, plan: &Plan, state: &State) -> bool {
        let Some(test) = &self.test else { return false };
        let (mut taken, mut stopped) = *self.taken.borrow();
        while let Some(row) = plan.rows.get(taken).filter(|_| !stopped) {
            if !state.unevaluable.contains_key(&row.id) {
                let Some(mut cells) = cells_of(plan, state, &row.id) else {
                    break;
                };
                self.settings
                    .scoring(ScoringVersion::LATEST)
                    .score_row(&mut cells);
                stopped = locked(test).stops_after(&cells);
            }
            taken += 1;
        }
        self.taken.send_replace((taken, stopped));
        stopped
    }

    pub async fn wait_for_room(&self, row: usize) {
        let _ = self
            .taken
            .subscribe()
            .wait_for(|(taken, stopped)| {
                self.test.is_none() || !stopped && row < taken + self.window
            })
            .await;
    }
}
