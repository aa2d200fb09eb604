//! The reaper, which clears up after a run however it ends.
//!
//! The reaper is a child process that reads a pipe. The pipe closes when the runner dies, even of SIGKILL,
//! and then the reaper kills every server that is left and removes the run's folder.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};

use super::process::{catch_signals_to_end, kill_descendants, signal_group};
use locarena_base::error::require;
use locarena_base::{files, locked};

/// Set in every server's environment, so that one that left its process group can still be found.
pub const MARK: &str = "LOCARENA_RUN";
/// The reaper removes only a folder whose name starts with this.
pub const FOLDER_PREFIX: &str = "locarena-run-";

/// The name of the temporary folder that holds all of this user's runs, so that one mount hides them all.
pub fn home_of_runs() -> String {
    format!("locarena-{}", rustix::process::geteuid().as_raw())
}

/// The runner's handle on the reaper.
pub struct Reaper(Mutex<Child>);

impl Reaper {
    pub fn start(root: &Path) -> Result<Reaper> {
        let child = Command::new(std::env::current_exe()?)
            .arg("reap")
            .arg(root)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("can't start a helper process")?;
        Ok(Reaper(Mutex::new(child)))
    }

    pub fn group_started(&self, group: i32) {
        self.tell(group);
    }

    pub fn group_ended(&self, group: i32) {
        self.tell(-group);
    }

    /// Each line is a group that has started or, negated, one that has ended.
    fn tell(&self, group: i32) {
        if let Some(pipe) = &mut locked(&self.0).stdin {
            let _ = pipe.write_all(format!("{group}\n").as_bytes());
        }
    }

    /// Waiting closes the pipe, which sets the reaper to work.
    pub fn finish(&self) {
        let _ = locked(&self.0).wait();
    }
}

/// The reaper's whole life.
pub fn reap(root: &Path) -> Result<()> {
    require!(
        files::name_of(root).starts_with(FOLDER_PREFIX),
        "`reap` is for locarena's own use"
    );
    let _caught = catch_signals_to_end()?;
    for group in groups_left_by_the_runner() {
        kill_descendants(group);
        signal_group(group, Signal::KILL);
    }
    // A marked process can start another between the look and the kill.
    for _ in 0..20 {
        let marked = marked_processes(root);
        if marked.is_empty() {
            break;
        }
        for process in marked {
            let _ = rustix::process::kill_process(process, Signal::KILL);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    files::remove_tree(root);
    // This fails, as it should, while another run has its folder there.
    if files::parent(root).ends_with(home_of_runs()) {
        let _ = std::fs::remove_dir(files::parent(root));
    }
    Ok(())
}

/// Reads what the runner tells until its pipe closes.
fn groups_left_by_the_runner() -> HashSet<i32> {
    let mut groups = HashSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        let Ok(group) = line.parse::<i32>() else {
            continue;
        };
        if group > 0 {
            groups.insert(group);
        } else {
            groups.remove(&group.saturating_neg());
        }
    }
    groups
}

fn marked_processes(root: &Path) -> Vec<Pid> {
    let mark = format!("{MARK}={}", files::name_of(root)).into_bytes();
    let mut marked = Vec::new();
    for process in files::children(Path::new("/proc")) {
        let environment = std::fs::read(process.join("environ")).unwrap_or_default();
        let mut variables = environment.split(|byte| *byte == 0);
        if variables.any(|variable| variable == mark)
            && let Ok(number) = files::name_of(&process).parse()
            && let Some(pid) = Pid::from_raw(number)
        {
            marked.push(pid);
        }
    }
    marked
}
