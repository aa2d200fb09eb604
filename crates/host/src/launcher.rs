//! Spawns a contestant's commands in a cell's folder, with an environment of their own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::UnixListener;
use tokio::process::Command;

use super::command::{command_line, fixed_variables};
use super::process::{Log, Process, Streams};
use super::sandbox::own_binary;
use super::work_area::CellFolder;
use super::{Launch, Role, StartFailure, reaper};
use locarena_base::record::{Cause, SandboxKind};
use locarena_base::{files, locked, secrets};
use locarena_config::Retrieve;
use locarena_config::placeholders::Variables;

/// What programs need to start and to find a package index. A proxy's password is hidden like any secret.
const INHERITED: [&str; 20] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "LD_LIBRARY_PATH",
    "JAVA_HOME",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// In an agent's home.
pub const AGENT_TEMPORARY: &str = "tmp";

pub struct Launcher<'a> {
    launch: Launch<'a>,
    pub folder: &'a CellFolder,
    pub variables: Variables,
    log: Log,
}

impl<'a> Launcher<'a> {
    pub fn new(launch: Launch<'a>, log: Log) -> Result<Self, StartFailure> {
        let mut variables = fixed_variables(launch.round);
        variables.set("repo", launch.folder.repo.to_string_lossy());
        variables.set("base_sha", launch.folder.base_sha.as_str());
        let scratch = launch.folder.scratch_of(launch.role);
        variables.set("scratch", scratch.to_string_lossy());
        std::fs::create_dir_all(&scratch)
            .map_err(|error| StartFailure::new(Cause::StartFailed, error))?;
        if launch.contestant.url.is_some() {
            let port = free_port().map_err(|error| StartFailure::new(Cause::StartFailed, error))?;
            variables.set("port", port);
        }
        Ok(Launcher {
            launch,
            folder: launch.folder,
            variables,
            log,
        })
    }

    fn environment(&self) -> BTreeMap<String, OsString> {
        let contestant = self.launch.contestant;
        let mut environment = inherited_environment();
        if self.launch.role == Role::Agent && contestant.is_offline() {
            // It would send its requests for our loopback there.
            environment.retain(|name, _| !name.to_lowercase().ends_with("_proxy"));
        }
        for name in ["HOME", "TMPDIR"] {
            environment.insert(name.into(), self.folder.scratch_of(self.launch.role).into());
        }
        if self.launch.role == Role::Agent {
            // Codex won't put its helper programs below the temporary folder.
            let temporary = self.folder.scratch_of(Role::Agent).join(AGENT_TEMPORARY);
            environment.insert("TMPDIR".into(), temporary.into());
        }
        if !self.launch.round.abilities().uses_model {
            environment.insert(Retrieve::NO_MODEL_VARIABLE.into(), "1".into());
        }
        if let Some(socket) = &self.folder.socket
            && self.launch.role != Role::Agent
        {
            environment.insert(socket.variable.into(), socket.path.clone().into());
        }
        for name in &contestant.pass_env {
            if let Some(value) = secrets::var(name) {
                environment.insert(name.clone(), value.into());
            }
        }
        for (name, value) in &contestant.env {
            environment.insert(name.clone(), self.variables.fill(value).into());
        }
        let run = files::name_of(&self.folder.work_area.root);
        environment.insert(reaper::MARK.into(), run.into());
        environment
    }

    /// Whether its loopback is out of our reach, but for [`Launcher::spawn_behind_bridge`].
    pub fn has_own_network(&self) -> bool {
        let is_sandboxed = self.folder.work_area.sandbox.kind() == SandboxKind::Bubblewrap;
        is_sandboxed && self.launch.contestant.is_offline()
    }

    pub fn spawn(&self, command: &[String], streams: Streams) -> Result<Process, StartFailure> {
        let stdin = match streams {
            Streams::Protocol | Streams::Typed => Stdio::piped(),
            Streams::Logged => Stdio::null(),
        };
        // Other systems let nobody adopt a server's helpers.
        let mut parent = Vec::new();
        if cfg!(target_os = "linux") {
            parent = supervisor(&[]);
        }
        self.spawn_under(parent, command, [stdin, Stdio::piped()], streams)
    }

    /// Starts an HTTP server, whose `address` in the sandbox is then reached through the socket that is returned.
    pub fn spawn_behind_bridge(
        &self,
        command: &[String],
        address: &str,
    ) -> Result<(Process, PathBuf), StartFailure> {
        // An abstract name, since the path of a cell may be too long for a socket.
        let socket = PathBuf::from(format!("\0locarena-{:032x}", rand::random::<u128>()));
        let listener = UnixListener::bind(&socket)
            .and_then(UnixListener::into_std)
            .map_err(|error| StartFailure::new(Cause::StartFailed, error))?;
        let stdin = OwnedFd::from(listener).into();
        let parent = supervisor(&["--bridge", address]);
        let process =
            self.spawn_under(parent, command, [stdin, Stdio::piped()], Streams::Logged)?;
        Ok((process, socket))
    }

    /// Starts an agent. A listener at `address` in its sandbox then comes through the socket that is returned.
    pub fn spawn_listening_at(
        &self,
        command: &[String],
        address: &str,
    ) -> Result<(Process, UnixStream), StartFailure> {
        let (ours, theirs) =
            UnixStream::pair().map_err(|error| StartFailure::new(Cause::StartFailed, error))?;
        let streams = [Stdio::piped(), OwnedFd::from(theirs).into()];
        let parent = supervisor(&["--listen", address]);
        let process = self.spawn_under(parent, command, streams, Streams::Typed)?;
        Ok((process, ours))
    }

    fn spawn_under(
        &self,
        parent: Vec<OsString>,
        command: &[String],
        [stdin, stdout]: [Stdio; 2],
        streams: Streams,
    ) -> Result<Process, StartFailure> {
        let Launch {
            round, contestant, ..
        } = self.launch;
        let snapshot = self.folder.outside_sandbox(&self.folder.repo);
        let argv = command_line(round, contestant, command, &self.variables, Some(&snapshot));
        let program = &argv[0];
        let cant_run = |error: &dyn Display| {
            let detail = format!("can't run `{program}`: {error}");
            StartFailure::new(Cause::StartFailed, detail)
        };
        let environment = self.environment();
        // Behind another program, a missing one would look like a server that exits.
        let program_file = self.folder.outside_sandbox(program.as_ref());
        which::which_in(program_file, environment.get("PATH"), &snapshot)
            .map_err(|_| cant_run(&"there is no such program, or it is not executable"))?;

        let mut words = self.folder.sandbox_prefix(contestant, self.launch.role);
        words.extend(parent);
        words.extend(argv.iter().map(OsString::from));
        let child = Command::new(&words[0])
            .args(&words[1..])
            .current_dir(&self.folder.repo)
            .env_clear()
            .envs(environment)
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cant_run(&error))?;
        Process::adopt(child, streams, &self.log, &self.folder.work_area)
    }

    /// Runs a `prepare` command to its end.
    pub async fn run(&self, command: &[String], timeout: Duration) -> Result<(), StartFailure> {
        let mut process = self.spawn(command, Streams::Logged)?;
        let ended = tokio::time::timeout(timeout, process.wait()).await;
        let status = process.status();
        let was_signalled = process.was_signalled();
        process.stop().await;

        let program = &command[0];
        match ended {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(_) => {
                let detail = format!("the prepare command `{program}` failed ({status})");
                Err(StartFailure {
                    was_signalled,
                    ..StartFailure::new(Cause::PrepareFailed, detail)
                })
            }
            Err(_) => Err(StartFailure::new(
                Cause::PrepareTimeout,
                format!(
                    "the prepare command `{program}` timed out; raise `setup_timeout_s` under \
                     [limits]"
                ),
            )),
        }
    }
}

/// The words that put a command under `locarena supervise`.
fn supervisor(options: &[&str]) -> Vec<OsString> {
    let mut words = vec![own_binary().into(), "supervise".into()];
    words.extend(options.iter().map(OsString::from));
    words.push("--".into());
    words
}

fn inherited_environment() -> BTreeMap<String, OsString> {
    let mut environment = BTreeMap::new();
    for name in INHERITED {
        if let Some(value) = std::env::var_os(name) {
            environment.insert(name.to_string(), value);
        }
    }
    for value in environment.values() {
        secrets::hide_in_url(&value.to_string_lossy());
    }
    // A version manager's shims look for their programs under the real home.
    if let Some(home) = dirs::home_dir() {
        for (name, folder) in [("PYENV_ROOT", ".pyenv"), ("RUSTUP_HOME", ".rustup")] {
            let folder = home.join(folder);
            if folder.is_dir() {
                environment.entry(name.into()).or_insert(folder.into());
            }
        }
    }
    environment
}

/// A port that is free now, and that no other cell of this run has been given lately.
fn free_port() -> std::io::Result<u16> {
    const REMEMBERED: usize = 2048;
    static GIVEN: Mutex<[u16; REMEMBERED]> = Mutex::new([0; REMEMBERED]);
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let mut given = locked(&GIVEN);
    loop {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        if !given.contains(&port) {
            let oldest = NEXT.fetch_add(1, Ordering::Relaxed) % REMEMBERED;
            given[oldest] = port;
            return Ok(port);
        }
    }
}
