//! Tells that a file is unchanged without reading it, as git's index does.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const SECOND: i128 = 1_000_000_000;
/// A file's times come from a clock that moves in steps: of up to 10 ms, or of 2 s where they have no fractions.
const FINE_STEP: i128 = SECOND / 50;
const COARSE_STEP: i128 = 2 * SECOND;

/// Any write gives a file another stamp, even one that puts its modification time back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    length: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        Stamp {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether a write after `moment` is sure to show. Within one step of the clock, it might not.
    pub fn is_settled_at(&self, moment: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let step = if nanoseconds == 0 {
            COARSE_STEP
        } else {
            FINE_STEP
        };
        let changed = i128::from(seconds) * SECOND + i128::from(nanoseconds);
        let moment = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
        changed + step < moment.as_nanos() as i128
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stamp_settles_one_step_of_its_clock_later() {
        let is_settled = |changed, millis| {
            let stamp = Stamp {
                inode: 1,
                length: 1,
                modified: changed,
                changed,
            };
            stamp.is_settled_at(UNIX_EPOCH + Duration::from_millis(millis))
        };
        assert!(!is_settled((100, 5), 99_000));
        assert!(!is_settled((100, 5), 100_010));
        assert!(is_settled((100, 5), 100_030));
        assert!(!is_settled((100, 0), 101_900));
        assert!(is_settled((100, 0), 102_100));
    }
}
