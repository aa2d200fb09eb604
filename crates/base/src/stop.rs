//! How work hears that its run is stopping. The runner decides when.

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

#[derive(Debug, thiserror::Error)]
#[error("the run is stopping")]
pub struct Stopped;

#[derive(Clone)]
pub struct StopSignal(CancellationToken);

impl StopSignal {
    pub fn following(token: &CancellationToken) -> StopSignal {
        StopSignal(token.clone())
    }

    /// The result of `work`, or an error if the run stops first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.0.run_until_cancelled(work).await.context(Stopped)
    }
}
