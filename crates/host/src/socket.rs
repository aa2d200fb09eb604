//! A socket through which one cell's servers can ask the runner for something.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::UnixListener;
use tokio_util::task::AbortOnDropHandle;

use locarena_base::blocking;

/// Deals with one connection, on a thread that may wait.
pub type Answer = Arc<dyn Fn(UnixStream) + Send + Sync>;

pub struct CellSocket {
    pub path: PathBuf,
    /// The environment variable that holds `path`.
    pub variable: &'static str,
    _listening: AbortOnDropHandle<()>,
}

impl CellSocket {
    /// None if there can be no socket at `path`.
    pub fn open(path: PathBuf, variable: &'static str, answer: Answer) -> Option<CellSocket> {
        let listener = UnixListener::bind(&path).ok()?;
        Some(CellSocket {
            path,
            variable,
            _listening: AbortOnDropHandle::new(tokio::spawn(listen(listener, answer))),
        })
    }
}

/// One connection at a time, so that no cell takes more than one of the runner's threads.
async fn listen(listener: UnixListener, answer: Answer) {
    while let Ok((connection, _)) = listener.accept().await {
        let answer = answer.clone();
        let answered = blocking(move || {
            let connection = connection.into_std()?;
            connection.set_nonblocking(false)?;
            answer(connection);
            Ok(())
        });
        let _ = answered.await;
    }
}
