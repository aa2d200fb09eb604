//! The versions of the scoring rules.

use serde::{Deserialize, Serialize};

/// A new version is due whenever the same answers could get another score or decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub enum ScoringVersion {
    V1 = 1,
    V2 = 2,
    V3 = 3,
}

impl ScoringVersion {
    pub const LATEST: ScoringVersion = ScoringVersion::V3;
}

impl TryFrom<u32> for ScoringVersion {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match number {
            1 => Ok(ScoringVersion::V1),
            2 => Ok(ScoringVersion::V2),
            3 => Ok(ScoringVersion::V3),
            _ => Err(format!(
                "this locarena has no scoring version {number}; it has 1 to 3"
            )),
        }
    }
}

impl From<ScoringVersion> for u32 {
    fn from(version: ScoringVersion) -> u32 {
        version as u32
    }
}
