//! The transport over a process's pipes, and the bound that every transport is held to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{ChildStdin, ChildStdout};

use super::repair::{MAX_MESSAGE_BYTES, repaired};

/// A server asks for roots or pings now and then. One that is this far ahead doesn't read its answers.
const MAX_UNANSWERED: usize = 64;

pub fn over_pipes(stdout: ChildStdout, stdin: ChildStdin) -> impl Transport<RoleClient> {
    let (reader, writer) = tokio::io::duplex(64 << 10);
    // It ends with the process, or with the transport.
    tokio::spawn(copy_repaired(stdout, writer));
    Bounded::new(AsyncRwTransport::new(reader, stdin))
}

async fn copy_repaired(stdout: ChildStdout, mut out: DuplexStream) -> std::io::Result<()> {
    let mut stdout = BufReader::new(stdout);
    let mut is_mid_line = false;
    loop {
        let mut piece = Vec::new();
        let mut limited = (&mut stdout).take(MAX_MESSAGE_BYTES as u64);
        if limited.read_until(b'\n', &mut piece).await? == 0 {
            return Ok(());
        }
        let ends_line = piece.ends_with(b"\n");
        if is_mid_line || !ends_line {
            // The reader refuses a line that is too long, and tells its call so.
            out.write_all(&piece).await?;
        } else {
            out.write_all(repaired(piece.trim_ascii_end()).as_bytes())
                .await?;
            out.write_all(b"\n").await?;
        }
        is_mid_line = !ends_line;
    }
}

/// Ignores a server's requests while too many answers wait to be sent, so that they can't fill our memory.
pub struct Bounded<T> {
    inner: T,
    unanswered: Arc<AtomicUsize>,
}

impl<T> Bounded<T> {
    pub fn new(inner: T) -> Self {
        Bounded {
            inner,
            unanswered: Arc::default(),
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Bounded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let is_answer = matches!(
            message,
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)
        );
        let unanswered = self.unanswered.clone();
        let sending = self.inner.send(message);
        async move {
            let sent = sending.await;
            if is_answer {
                let one_less = |count: usize| count.checked_sub(1);
                let _ = unanswered.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less);
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.inner.receive().await?;
            if !matches!(message, JsonRpcMessage::Request(_)) {
                return Some(message);
            }
            if self.unanswered.load(Ordering::Relaxed) < MAX_UNANSWERED {
                self.unanswered.fetch_add(1, Ordering::Relaxed);
                return Some(message);
            }
            // The other cells share this thread.
            tokio::task::yield_now().await;
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
