//! The hard cap. A request's worst case is reserved before it is sent, so no concurrency can pass the cap.

use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::support::error::Exit;
use crate::support::locked;

/// Journalled so that a resumed run knows what was in flight.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Charge {
    Reserved(f64),
    Refunded(f64),
}

struct Account {
    spent: f64,
    reserved: f64,
    in_flight: usize,
    /// Above 1 once a provider has billed more than a request's worst case.
    overrun: f64,
}

pub struct Meter {
    cap: Option<f64>,
    account: Mutex<Account>,
    settled: Notify,
    journal: Box<dyn Fn(Charge) -> Result<()> + Send + Sync>,
}

/// Dropped as it is, it counts as spent in full: a request without an answer may still be billed.
pub struct Reservation<'a> {
    meter: &'a Meter,
    pub usd: f64,
    billed: f64,
}

impl Meter {
    pub fn new(
        cap: Option<f64>,
        spent: f64,
        journal: impl Fn(Charge) -> Result<()> + Send + Sync + 'static,
    ) -> Meter {
        let account = Mutex::new(Account {
            spent,
            reserved: 0.0,
            in_flight: 0,
            overrun: 1.0,
        });
        Meter {
            cap,
            account,
            settled: Notify::new(),
            journal: Box::new(journal),
        }
    }

    /// Waits while others' reservations are in the way, since most of each comes back.
    pub async fn reserve(&self, most_usd: f64) -> Result<Reservation<'_>> {
        loop {
            let settled = self.settled.notified();
            if let Some(reservation) = self.try_reserve(most_usd)? {
                return Ok(reservation);
            }
            settled.await;
        }
    }

    fn try_reserve(&self, most_usd: f64) -> Result<Option<Reservation<'_>>> {
        let mut account = locked(&self.account);
        let usd = most_usd * account.overrun;
        if let Some(cap) = self.cap
            && usd > 0.0
            && account.spent + account.reserved + usd > cap
        {
            if account.in_flight > 0 {
                return Ok(None);
            }
            return Err(Exit::Incomplete.because(format!(
                "the budget cap of ${cap} is reached: ${:.4} is spent, and the next request may cost ${usd:.4}. \
                 Raise `budget.max_usd` and approve the cost again",
                account.spent
            )));
        }
        (self.journal)(Charge::Reserved(usd))?;
        account.reserved += usd;
        account.in_flight += 1;
        Ok(Some(Reservation {
            meter: self,
            usd,
            billed: usd,
        }))
    }
}

impl Reservation<'_> {
    pub fn settle(mut self, billed: f64) {
        self.billed = billed;
    }

    /// For a request that the provider refused, or never got.
    pub fn refund(mut self) -> Result<()> {
        self.billed = 0.0;
        (self.meter.journal)(Charge::Refunded(self.usd))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut account = locked(&self.meter.account);
        account.spent += self.billed;
        account.reserved -= self.usd;
        account.in_flight -= 1;
        if self.billed > self.usd && self.usd > 0.0 {
            account.overrun *= self.billed / self.usd;
        }
        self.meter.settled.notify_waiters();
    }
}
