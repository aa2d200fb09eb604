//! Stopping a run: on a failure, a signal, or a sequential verdict.
//!
//! Once a run is stopping, nothing new starts. Requests in flight are paid for, and are left to finish.

use std::sync::Mutex;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use locarena_base::error::Exit;
use locarena_base::locked;
use locarena_base::stop::StopSignal;

#[derive(Default)]
pub struct Stopper {
    token: CancellationToken,
    failure: Mutex<Option<anyhow::Error>>,
}

impl Stopper {
    pub fn signal(&self) -> StopSignal {
        StopSignal::following(&self.token)
    }

    pub fn stop(&self) {
        self.token.cancel();
    }

    pub fn is_stopping(&self) -> bool {
        self.token.is_cancelled()
    }

    /// The first failure is the one to report: the others follow from the stop.
    pub fn fail(&self, error: &anyhow::Error) {
        let exit = Exit::stated(error).unwrap_or(Exit::Incomplete);
        locked(&self.failure).get_or_insert_with(|| exit.because(format!("{error:#}")));
        self.stop();
    }

    pub fn stop_on_error<T>(&self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.fail(error)).ok()
    }

    /// The failure that stopped the run, if one did.
    pub fn result(&self) -> Result<()> {
        locked(&self.failure).take().map_or(Ok(()), Err)
    }
}

/// Dropping `work` kills its servers, and the journal has all that it did.
pub async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        // Work that watches for the same signals has its turn to clear up.
        biased;
        done = work => done,
        _ = interrupt.recv() => Err(Exit::Interrupted.because("interrupted")),
        _ = terminate.recv() => Err(Exit::Interrupted.because("terminated")),
    }
}
