//! Drives one server on one report, and returns ranked files and symbols. A [`Task`] holds no gold.

use crate::record::{Answer, Outcome};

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
pub struct Ending {
    pub outcome: Outcome,
    pub cause: Option<&'static str>,
    pub answer: Answer,
}

impl Ending {
    pub fn answered(answer: Answer) -> Ending {
        Ending {
            outcome: Outcome::Answered,
            cause: None,
            answer,
        }
    }

    pub fn no_answer(cause: &'static str) -> Ending {
        Ending {
            outcome: Outcome::NoAnswer,
            cause: Some(cause),
            answer: Answer::default(),
        }
    }

    pub fn server_failed(cause: &'static str) -> Ending {
        Ending {
            outcome: Outcome::ServerFailed,
            ..Ending::no_answer(cause)
        }
    }
}
