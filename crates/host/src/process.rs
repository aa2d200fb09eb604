//! A contestant's process, its log and its end.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::StartFailure;
use super::work_area::WorkArea;
use locarena_base::record::Cause;
use locarena_base::{files, locked, secrets};

/// How long a server has to end by itself, and again after SIGTERM.
pub const GRACE: Duration = Duration::from_millis(500);
/// How long after its pipes have closed a process's end may come to be known. In a sandbox on a busy machine,
/// several processes must each get their turn first.
pub const DYING: Duration = Duration::from_secs(3);
/// How long a pipe is still read after its process has ended.
pub const LAST_WORDS: Duration = Duration::from_millis(100);
const MAX_LOG_BYTES: usize = 16 << 10;

/// The end of what a server wrote to stderr.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    was_cut: bool,
}

impl Log {
    /// Reads `pipe` into the log until it closes, or until the handle is dropped.
    fn follow(&self, mut pipe: impl AsyncRead + Unpin + Send + 'static) -> AbortOnDropHandle<()> {
        let log = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let mut chunk = vec![0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                log.append(&chunk[..length]);
            }
        }))
    }

    fn append(&self, bytes: &[u8]) {
        let mut tail = locked(&self.0);
        tail.bytes.extend(bytes);
        if tail.bytes.len() > 2 * MAX_LOG_BYTES {
            let excess = tail.bytes.len() - MAX_LOG_BYTES;
            tail.bytes.drain(..excess);
            tail.was_cut = true;
        }
    }

    pub fn text(&self) -> String {
        let tail = locked(&self.0);
        let text = secrets::scrub(&String::from_utf8_lossy(&tail.bytes));
        if !tail.was_cut {
            return text;
        }
        // The cut may have gone through a secret, whose rest would not be recognized.
        let first_space = text.find(char::is_whitespace).unwrap_or(text.len());
        format!("[cut]{}", &text[first_space..])
    }
}

/// What a process's stdin and stdout are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams {
    /// They carry MCP.
    Protocol,
    /// There is no input, and the output goes to the log.
    Logged,
    /// The input is a task, and the output goes to the log.
    Typed,
}

/// The leader of a process group. Dropping it kills the group, and all that it started.
pub struct Process {
    child: Child,
    group: i32,
    work_area: Arc<WorkArea>,
    drains: Vec<AbortOnDropHandle<()>>,
}

impl Process {
    /// Takes charge of a child that was spawned as the leader of a new group.
    pub fn adopt(
        mut child: Child,
        streams: Streams,
        log: &Log,
        work_area: &Arc<WorkArea>,
    ) -> Result<Process, StartFailure> {
        let Some(group) = child.id().and_then(|id| i32::try_from(id).ok()) else {
            return Err(StartFailure::new(
                Cause::StartFailed,
                "it has no process id",
            ));
        };
        work_area.reaper.group_started(group);

        let mut drains = Vec::new();
        if let Some(stderr) = child.stderr.take() {
            drains.push(log.follow(stderr));
        }
        if streams != Streams::Protocol
            && let Some(stdout) = child.stdout.take()
        {
            drains.push(log.follow(stdout));
        }
        Ok(Process {
            child,
            group,
            work_area: work_area.clone(),
            drains,
        })
    }

    pub fn pipes(&mut self) -> Result<(ChildStdout, ChildStdin), StartFailure> {
        match (self.child.stdout.take(), self.child.stdin.take()) {
            (Some(stdout), Some(stdin)) => Ok((stdout, stdin)),
            _ => Err(StartFailure::new(Cause::StartFailed, "it has no pipes")),
        }
    }

    pub fn stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    pub async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub fn status(&mut self) -> String {
        match self.child.try_wait() {
            Ok(Some(status)) => status.to_string(),
            _ => "it closed its output".into(),
        }
    }

    /// Whether someone else ended it. Our own signals are sent only by what consumes the process.
    pub fn was_signalled(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(status)) if is_signal_to_end(status))
    }

    pub async fn stop(mut self) {
        let ended_by_itself = timeout(GRACE, self.wait()).await.is_ok();
        if !ended_by_itself {
            self.ask_to_end();
            let _ = timeout(GRACE, self.wait()).await;
        }
        self.stop_now().await;
    }

    pub async fn stop_now(mut self) {
        self.kill();
        let _ = timeout(LAST_WORDS, futures::future::join_all(&mut self.drains)).await;
    }

    /// Bubblewrap is spared, since it would take the server with it at once.
    fn ask_to_end(&self) {
        let below = descendants(self.group);
        if below.is_empty() {
            signal_group(self.group, Signal::TERM);
        }
        for process in below.into_iter().filter_map(Pid::from_raw) {
            let _ = rustix::process::kill_process(process, Signal::TERM);
        }
    }

    fn kill(&self) {
        // Once it has been waited for, its number may be another's.
        if self.child.id().is_some() {
            kill_descendants(self.group);
        }
        signal_group(self.group, Signal::KILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        self.work_area.reaper.group_ended(self.group);
    }
}

/// A crash has signals of its own, such as SIGSEGV and SIGABRT, which are not among these.
fn is_signal_to_end(status: ExitStatus) -> bool {
    // A sandbox, a shell and a launcher all report their child's signal as 128 plus its number.
    let reported = status.code().map(|code| code - 128);
    let number = status.signal().or(reported);
    [Signal::TERM, Signal::KILL, Signal::HUP, Signal::INT]
        .iter()
        .any(|signal| Some(signal.as_raw()) == number)
}

/// None if the process ends first. Its pipes alone wouldn't tell, since a grandchild can hold them open.
pub async fn unless_it_dies<T>(
    process: &mut Option<Process>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let Some(process) = process else {
        return Some(work.await);
    };
    let mut work = std::pin::pin!(work);
    tokio::select! {
        biased;
        done = &mut work => Some(done),
        _ = process.wait() => timeout(LAST_WORDS / 2, work).await.ok(),
    }
}

/// Waits for `duration`, and tells whether the process lived through it.
pub async fn survives(process: &mut Option<Process>, duration: Duration) -> bool {
    unless_it_dies(process, tokio::time::sleep(duration))
        .await
        .is_some()
}

pub fn signal_group(leader: i32, signal: Signal) {
    // Group 1 would mean every process.
    if leader > 1
        && let Some(leader) = Pid::from_raw(leader)
    {
        let _ = rustix::process::kill_process_group(leader, signal);
    }
}

/// Kills all that is below a process, in whatever group or session. Only Linux lists a process's children.
pub fn kill_descendants(ancestor: i32) {
    let mut killed = HashSet::new();
    // A process can start another between the look and the kill.
    for _ in 0..100 {
        let mut found = descendants(ancestor);
        found.retain(|id| killed.insert(*id));
        if found.is_empty() {
            return;
        }
        for process in found.into_iter().filter_map(Pid::from_raw) {
            let _ = rustix::process::kill_process(process, Signal::KILL);
        }
    }
}

fn descendants(ancestor: i32) -> Vec<i32> {
    // Another namespace's `/proc` would give numbers that mean other processes here.
    let own_entry = std::fs::read_link("/proc/self").unwrap_or_default();
    if own_entry != Path::new(&std::process::id().to_string()) {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut pending = vec![ancestor];
    while let Some(parent) = pending.pop() {
        for thread in files::children(Path::new(&format!("/proc/{parent}/task"))) {
            let listed = std::fs::read_to_string(thread.join("children")).unwrap_or_default();
            for child in listed.split_whitespace().flat_map(str::parse::<i32>) {
                found.push(child);
                pending.push(child);
            }
        }
    }
    found
}

/// A scheduler signals all of a job's processes at once, and those that clear up must be the last to go.
pub fn catch_signals_to_end() -> std::io::Result<[unix::Signal; 3]> {
    Ok([
        unix::signal(SignalKind::terminate())?,
        unix::signal(SignalKind::interrupt())?,
        unix::signal(SignalKind::hangup())?,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_to_end_is_told_from_a_crash() {
        let killed_by = ExitStatus::from_raw;
        let exited_with = |code: i32| ExitStatus::from_raw(code << 8);
        assert!(is_signal_to_end(killed_by(15)));
        assert!(is_signal_to_end(exited_with(128 + 9)));
        assert!(!is_signal_to_end(killed_by(11)));
        assert!(!is_signal_to_end(exited_with(128 + 6)));
        assert!(!is_signal_to_end(exited_with(15)));
    }
}
