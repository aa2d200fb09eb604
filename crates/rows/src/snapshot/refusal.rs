//! Whose fault a failed fetch is, going by what git said.

use locarena_base::error::Exit;
use locarena_base::row_fault::{MayBeTheRow, Unavailable};
use locarena_base::secrets;
use locarena_base::text::pattern;

/// Only a remote's plain word that it lacks the commit makes a row unevaluable. Anything else would quietly
/// shrink the sample.
pub fn explain(url: &str, stderr: &str) -> anyhow::Error {
    let shortage = pattern!(
        r"(?i)no space left|disk quota|too many open files|file too large|out of memory|cannot allocate|cannot fork"
    );
    let login = pattern!(
        r"(?i)could not read (username|password)|authentication failed|(error:|http) 40[13]\b|permission denied \(|access denied"
    );
    let gone = pattern!(
        r"(?i)not our ref|couldn't find remote ref|repository ('.*' )?not found|not appear to be a git repo|error: (404|410|451)\b"
    );
    let failure = format!("can't fetch from {}: {stderr}", secrets::scrub(url));
    if shortage.is_match(stderr) {
        return Exit::Incomplete.because(format!(
            "{failure}\nFree some disk or memory, or raise `ulimit -n`, and run again"
        ));
    }
    if login.is_match(stderr) {
        let message = format!(
            "{failure}\nCheck git's credentials and the host's rate limit. \
             GitHub also asks for a login when a repository has been deleted"
        );
        return MayBeTheRow(message).into();
    }
    if gone.is_match(stderr) {
        return Unavailable::new("the remote has no such repository or commit", stderr).into();
    }
    Exit::Incomplete.because(format!(
        "{failure}\nCheck the network, or list a local clone under [repos] mirrors"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_repository_or_commit_is_the_rows_fault() {
        for (stderr, expected) in [
            ("fatal: repository 'http://h/a/b.git/' not found", "row"),
            ("ERROR: Repository not found.", "row"),
            ("fatal: remote error: upload-pack: not our ref 1111", "row"),
            ("The requested URL returned error: 451", "row"),
            ("The requested URL returned error: 403", "either"),
            ("error: RPC failed; HTTP 401 curl 22", "either"),
            ("fatal: could not read Username for 'https://h'", "either"),
            ("git@h: Permission denied (publickey).", "either"),
            ("access denied or repository not exported: /a", "either"),
            ("The requested URL returned error: 429", "machine"),
            (
                "Could not resolve host: h (Domain name not found)",
                "machine",
            ),
            ("sh: 1: ssh: not found", "machine"),
            ("fatal: write error: No space left on device", "machine"),
            (
                "Too many open files\n'a' does not appear to be a git repository",
                "machine",
            ),
        ] {
            let error = explain("http://h", stderr);
            let owner = if error.is::<Unavailable>() {
                "row"
            } else if error.is::<MayBeTheRow>() {
                "either"
            } else {
                "machine"
            };
            assert_eq!(owner, expected, "{stderr}");
        }
    }
}
