//! What confined a run's servers.

use serde::{Deserialize, Serialize};

/// The weaker comes first, so the least of several holds for all of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    #[default]
    None,
    Bubblewrap,
}
