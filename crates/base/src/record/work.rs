//! The kinds of work that a command does. Stored runs and approvals hold their names.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Serialize};

/// A way to run a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[value(skip)]
    Demo,
    #[value(alias = "live_smoke")]
    LiveSmoke,
    #[value(alias = "real_lca_smoke")]
    RealLcaSmoke,
    #[value(alias = "evaluate_n", alias = "run")]
    EvaluateN,
    #[value(alias = "evaluate_matrix")]
    EvaluateMatrix,
    #[value(alias = "stability_probe")]
    StabilityProbe,
    Screen,
}

impl Mode {
    pub fn may_decide(self) -> bool {
        matches!(self, Mode::EvaluateN | Mode::EvaluateMatrix)
    }

    pub fn is_smoke(self) -> bool {
        matches!(self, Mode::LiveSmoke | Mode::RealLcaSmoke)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Asks models about a bundle's answers.
    Judge,
    /// Asks a model to write mined rows' reports.
    Rewrite,
    /// A whole campaign. Its trials and its test are rounds.
    Improve,
    /// Collects `graph`'s signals on each row.
    Fit,
    #[serde(untagged)]
    Round(Mode),
}

impl Work {
    pub const RUN: Work = Work::Round(Mode::EvaluateN);

    pub fn is(self, mode: Mode) -> bool {
        self == Work::Round(mode)
    }

    pub fn may_decide(self) -> bool {
        matches!(self, Work::Round(mode) if mode.may_decide())
    }

    pub fn is_smoke(self) -> bool {
        matches!(self, Work::Round(mode) if mode.is_smoke())
    }

    /// It puts questions to a model, and has no cells.
    pub fn asks_questions(self) -> bool {
        matches!(self, Work::Judge | Work::Rewrite)
    }

    /// `evaluate-matrix` is another name for `evaluate-n`. They share approvals, journals and shards.
    pub fn is_same_as(self, other: Work) -> bool {
        self == other || self.may_decide() && other.may_decide()
    }
}

/// The values of `--mode`: all the work that may cost money.
impl ValueEnum for Work {
    fn value_variants<'a>() -> &'a [Work] {
        &[
            Work::Round(Mode::LiveSmoke),
            Work::Round(Mode::RealLcaSmoke),
            Work::Round(Mode::EvaluateN),
            Work::Round(Mode::EvaluateMatrix),
            Work::Round(Mode::StabilityProbe),
            Work::Round(Mode::Screen),
            Work::Judge,
            Work::Rewrite,
            Work::Improve,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Work::Round(mode) => mode.to_possible_value(),
            Work::Judge => Some("judge".into()),
            Work::Rewrite => Some("rewrite".into()),
            Work::Improve => Some("improve".into()),
            Work::Fit => None,
        }
    }
}
