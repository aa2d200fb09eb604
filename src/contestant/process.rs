//! A contestant's processes: their environment, their stderr, and their end.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::task::AbortOnDropHandle;

use super::work_area::{self, CellFolder, WorkArea};
use super::{Launch, StartFailure};
use crate::config::placeholders::Variables;
use crate::config::{Contestant, Round};
use crate::record::Cause;
use crate::support::error::bad_input;
use crate::support::text::pattern;
use crate::support::{files, locked, paths, secrets};

/// How long a server has to end by itself, and again after SIGTERM.
pub const GRACE: Duration = Duration::from_millis(500);
/// How long a pipe is still read after its process has ended.
pub const LAST_WORDS: Duration = Duration::from_millis(100);
const MAX_LOG_BYTES: usize = 16 << 10;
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

/// The end of what a server wrote to stderr.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<(Vec<u8>, bool)>>);

impl Log {
    async fn drain(self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 8192];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            let (bytes, was_cut) = &mut *locked(&self.0);
            bytes.extend(&chunk[..length]);
            if bytes.len() > 2 * MAX_LOG_BYTES {
                bytes.drain(..bytes.len() - MAX_LOG_BYTES);
                *was_cut = true;
            }
        }
    }

    pub fn text(&self) -> String {
        let (bytes, was_cut) = &*locked(&self.0);
        let text = secrets::scrub(&String::from_utf8_lossy(bytes));
        // The cut may have gone through a secret, whose rest would not be recognized.
        if *was_cut {
            format!(
                "[cut]{}",
                text.find(char::is_whitespace)
                    .map_or("", |space| &text[space..])
            )
        } else {
            text
        }
    }
}

/// The leader of a process group. Dropping it kills the group.
pub struct Process {
    child: Child,
    group: i32,
    work_area: Arc<WorkArea>,
    drains: Vec<AbortOnDropHandle<()>>,
}

impl Process {
    pub fn pipes(&mut self) -> Result<(ChildStdout, ChildStdin), StartFailure> {
        self.child
            .stdout
            .take()
            .zip(self.child.stdin.take())
            .ok_or_else(|| StartFailure::new(Cause::StartFailed, "it has no pipes"))
    }

    pub fn status(&mut self) -> String {
        self.child
            .try_wait()
            .ok()
            .flatten()
            .map_or("it closed its output".into(), |status| status.to_string())
    }

    pub async fn stop(mut self) {
        if tokio::time::timeout(GRACE, self.child.wait())
            .await
            .is_err()
        {
            work_area::signal_group(self.group, Signal::TERM);
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        }
        work_area::signal_group(self.group, Signal::KILL);
        let _ = tokio::time::timeout(LAST_WORDS, futures::future::join_all(&mut self.drains)).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        work_area::signal_group(self.group, Signal::KILL);
        self.work_area.tell_reaper(-self.group);
    }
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
        _ = process.child.wait() => tokio::time::timeout(LAST_WORDS / 2, work).await.ok(),
    }
}

pub struct Launcher<'a> {
    launch: Launch<'a>,
    pub folder: &'a CellFolder,
    pub variables: Variables,
    log: Log,
}

fn fixed_variables(round: &Round) -> Variables {
    let mut variables = Variables::default();
    let own = std::env::current_exe().unwrap_or_else(|_| "locarena".into());
    for (name, path) in [
        ("locarena", own),
        ("manifest_dir", round.folder.clone()),
        ("downloads", files::cache_dir().join("downloads")),
    ] {
        variables.set(name, path.to_string_lossy());
    }
    variables
}

/// A port that is free now, and that no other cell of this run has been given lately.
fn free_port() -> std::io::Result<u16> {
    const REMEMBERED: usize = 2048;
    static GIVEN: Mutex<[u16; REMEMBERED]> = Mutex::new([0; REMEMBERED]);
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let mut given = locked(&GIVEN);
    loop {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?
            .local_addr()?
            .port();
        if !given.contains(&port) {
            given[NEXT.fetch_add(1, Ordering::Relaxed) % REMEMBERED] = port;
            return Ok(port);
        }
    }
}

impl<'a> Launcher<'a> {
    pub fn new(launch: Launch<'a>, log: Log) -> Result<Self, StartFailure> {
        let mut variables = fixed_variables(launch.round);
        variables.set("repo", launch.folder.repo.to_string_lossy());
        variables.set("scratch", launch.folder.scratch.to_string_lossy());
        if launch.contestant.url.is_some() {
            variables.set(
                "port",
                free_port().map_err(|error| StartFailure::new(Cause::StartFailed, error))?,
            );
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
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some((name.to_string(), std::env::var_os(name)?)));
        let mut environment: BTreeMap<String, OsString> = inherited.collect();
        environment
            .values()
            .for_each(|value| secrets::hide_in_url(&value.to_string_lossy()));
        // A version manager's shims look for their programs under the real home.
        for (name, folder) in [("PYENV_ROOT", ".pyenv"), ("RUSTUP_HOME", ".rustup")] {
            if let Some(folder) = dirs::home_dir()
                .map(|home| home.join(folder))
                .filter(|folder| folder.is_dir())
            {
                environment.entry(name.into()).or_insert(folder.into());
            }
        }
        environment.extend(
            ["HOME", "TMPDIR"].map(|name| (name.to_string(), self.folder.scratch.clone().into())),
        );
        environment.extend(
            contestant
                .pass_env
                .iter()
                .filter_map(|name| Some((name.clone(), secrets::var(name)?.into()))),
        );
        environment.extend(
            contestant
                .env
                .iter()
                .map(|(name, value)| (name.clone(), self.variables.fill(value).into())),
        );
        environment.insert(
            work_area::MARK.into(),
            self.folder.work_area.root.clone().into(),
        );
        environment
    }

    pub fn spawn(&self, command: &[String], over_stdio: bool) -> Result<Process, StartFailure> {
        let argv = command_line(
            self.launch.round,
            self.launch.contestant,
            command,
            &self.variables,
        );
        let cant_run = |error| {
            StartFailure::new(
                Cause::StartFailed,
                format!("can't run `{}`: {error}", argv[0]),
            )
        };
        let mut process = Command::new(&argv[0]);
        process
            .args(&argv[1..])
            .current_dir(&self.folder.repo)
            .env_clear()
            .envs(self.environment())
            .process_group(0);
        process
            .stdin(if over_stdio {
                Stdio::piped()
            } else {
                Stdio::null()
            })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = process.spawn().map_err(cant_run)?;
        let group = child
            .id()
            .and_then(|id| i32::try_from(id).ok())
            .ok_or_else(|| StartFailure::new(Cause::StartFailed, "it has no process id"))?;
        self.folder.work_area.tell_reaper(group);
        let stderr = child
            .stderr
            .take()
            .map(|pipe| tokio::spawn(self.log.clone().drain(pipe)));
        let stdout = child
            .stdout
            .take_if(|_| !over_stdio)
            .map(|pipe| tokio::spawn(self.log.clone().drain(pipe)));
        let drains = stderr
            .into_iter()
            .chain(stdout)
            .map(AbortOnDropHandle::new)
            .collect();
        Ok(Process {
            child,
            group,
            work_area: self.folder.work_area.clone(),
            drains,
        })
    }

    pub async fn run(&self, command: &[String], timeout: Duration) -> Result<(), StartFailure> {
        let mut process = self.spawn(command, false)?;
        let ended = tokio::time::timeout(timeout, process.child.wait()).await;
        let status = process.status();
        process.stop().await;
        match ended {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(_) => Err(StartFailure::new(
                Cause::PrepareFailed,
                format!("the prepare command `{}` failed ({status})", command[0]),
            )),
            Err(_) => Err(StartFailure::new(
                Cause::PrepareTimeout,
                format!(
                    "the prepare command `{}` is not done; raise `setup_timeout_s`",
                    command[0]
                ),
            )),
        }
    }
}

/// Whether a file is part of a server. A log or an index that it writes is not.
fn is_program(path: &Path, flag: &str) -> bool {
    let name = files::name_of(path);
    let is_settings = [&name, flag]
        .iter()
        .any(|word| pattern!(r"(?i)^[^/]*(conf|cfg|settings|policy|\.ini$)").is_match(word));
    path.is_file()
        && (is_settings
            || paths::is_source(&name)
            || matches!(
                paths::extension(&name),
                "jar" | "wasm" | "toml" | "yaml" | "yml" | "pyz"
            ))
}

fn find_program(round: &Round, contestant: &Contestant, name: &str) -> Option<PathBuf> {
    let search_path = contestant
        .env
        .get("PATH")
        .map(OsString::from)
        .or_else(|| std::env::var_os("PATH"));
    which::which_in(
        if name.starts_with("~/") {
            round.path(Path::new(name))
        } else {
            name.into()
        },
        search_path,
        &round.folder,
    )
    .ok()
}

/// The server works in the snapshot, so what the manifest names beside itself is made absolute.
fn command_line(
    round: &Round,
    contestant: &Contestant,
    command: &[String],
    variables: &Variables,
) -> Vec<String> {
    let launcher = contestant
        .launchers
        .get(&command[0])
        .filter(|l| !l.is_empty() && find_program(round, contestant, &command[0]).is_none());
    let parts = launcher
        .map_or(&command[..1], Vec::as_slice)
        .iter()
        .chain(&command[1..])
        .map(|part| variables.fill(part));
    let locate = |(at, part): (usize, String)| {
        // Past the script, a name that the snapshot has too means the snapshot's file, and not a later version.
        let in_snapshot = || at > 1 && Path::new(&variables.fill("{repo}")).join(&part).exists();
        let beside =
            || Some(round.path(Path::new(&part))).filter(|path| path.is_file() && !in_snapshot());
        let found = if at == 0 {
            find_program(round, contestant, &part)
        } else {
            beside()
        };
        found.map_or(part, |path| path.to_string_lossy().into_owned())
    };
    parts.enumerate().map(locate).collect()
}

fn command_lines(round: &Round, contestant: &Contestant) -> Vec<Vec<String>> {
    let (variables, own) = (fixed_variables(round), contestant.command_line());
    let commands = contestant
        .prepare
        .iter()
        .chain([&own])
        .filter(|command| !command.is_empty() && !contestant.offers_no_tools());
    commands
        .map(|command| command_line(round, contestant, command, &variables))
        .collect()
}

/// The programs, scripts and settings files that a contestant's commands name.
pub fn program_files(round: &Round, contestant: &Contestant) -> Vec<PathBuf> {
    let named = |argv: Vec<String>| {
        let arguments = argv
            .windows(2)
            .filter(|pair| is_program(Path::new(&pair[1]), &pair[0]))
            .map(|pair| &pair[1]);
        argv.first()
            .into_iter()
            .chain(arguments)
            .map(PathBuf::from)
            .collect::<Vec<_>>()
    };
    command_lines(round, contestant)
        .into_iter()
        .flat_map(named)
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}

/// A missing program or secret is the user's slip, and must not count as the server's loss.
pub fn check_launchable(round: &Round, key: &str, contestant: &Contestant) -> Result<()> {
    for variable in contestant.headers_env.values() {
        secrets::required(variable, &format!("{}'s `headers_env`", contestant.name))?;
    }
    // Only the first program must exist now, since it may build the others.
    let lines = command_lines(round, contestant);
    match lines.first().map(|argv| &argv[0]).filter(|program| {
        !program.contains('{') && find_program(round, contestant, program).is_none()
    }) {
        Some(program) => {
            let launched = contestant
                .launchers
                .iter()
                .find(|(_, launcher)| launcher.first() == Some(program));
            let either = launched.map_or(String::new(), |(own, _)| format!("`{own}` or "));
            let remedy = "install it, or give its path; `command` is a list, such as [\"node\", \"server.js\"]";
            Err(bad_input(round.source.complaint(
                &format!("{key}.command"),
                &format!(
                    "{} needs {either}`{program}`, which is not on PATH; {remedy}",
                    contestant.name
                ),
            )))
        }
        None => Ok(()),
    }
}
