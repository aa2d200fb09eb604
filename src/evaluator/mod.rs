//! Drives one server on one report, and returns ranked files and symbols. A [`Task`] holds no gold.

use crate::record::{Answer, Cause};

pub mod chat;
mod finder;
mod llm;
pub mod model;
mod offered;
mod provider;
mod retrieval;
mod transcript;

pub use finder::PathFinder;
pub use llm::{drive as with_model, system_prompt};
pub use offered::Offered;
pub use retrieval::drive as without_model;
pub use transcript::{ModelStep, Step, ToolStep, Transcript};

pub struct Task<'a> {
    pub repo: &'a str,
    pub report: &'a str,
}

/// How an attempt ended. What it spent is in its [`Transcript`].
pub type Ending = Result<Answer, Cause>;
