//! The table that says what a provider's failed reply means: `configs/faults.toml`, and a manifest's own entries.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Arguments};

/// What one kind of failed reply means.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub when: Condition,
    pub means: Meaning,
    /// The cause and its remedy, shown if the run stops. `{key}` is the name of the key's variable.
    pub say: Option<String>,
}

/// Every key that is given must match. Causes wrapped inside the reply count too.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    /// Any of these HTTP statuses.
    pub status: Vec<u16>,
    /// Any of these, as the error's `code`, `type`, `status` or `reason`, or as a finish reason.
    pub code: Vec<String>,
    /// A regular expression, sought in the error's words in any letter case.
    #[schemars(with = "Option<String>")]
    pub text: Option<Pattern>,
    /// The name of a field that the error has.
    pub field: Option<String>,
}

impl Condition {
    pub fn is_empty(&self) -> bool {
        self.status.is_empty()
            && self.code.is_empty()
            && self.text.is_none()
            && self.field.is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// It will pass, so the request is sent again.
    Retry,
    /// The conversation is too long for the model. The cell has no answer.
    ContextLimit,
    /// The model wrote a call that can't be read. The loop goes on.
    LostStep,
    /// The provider won't take this report. The row is left out for all.
    LeaveOut,
    /// The run stops, and can be resumed.
    Stop,
    /// The run stops, and offers to leave the row out.
    StopAtRow,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Pattern, regex::Error> {
        let regex = RegexBuilder::new(&source).case_insensitive(true).build()?;
        Ok(Pattern(regex))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.0.as_str().to_string()
    }
}

/// Another form of request, for a provider that refuses the usual one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adaptation {
    pub when: Condition,
    /// The APIs whose requests have that other form.
    pub apis: Vec<Api>,
    /// Further request fields. It doesn't apply if the manifest sets one of them.
    #[serde(default)]
    pub set: Arguments,
    /// Request fields to leave out. It doesn't apply if the manifest sets one of them.
    #[serde(default)]
    pub omit: Vec<String>,
    /// Fields that every message of the model must have when it is sent back.
    #[serde(default)]
    pub echo: Vec<String>,
    pub change: Option<Change>,
    /// For the report, if the change bears on the scores.
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A message of the model stands between a tool's reply and the user's next message.
    AssistantAfterTools,
    /// A call's id is nine letters or digits.
    ShortCallIds,
    /// The reasoning so far is not sent back. Unlike the others, this holds for one conversation only.
    NoEarlierReasoning,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub faults: Vec<Fault>,
    pub adaptations: Vec<Adaptation>,
}

/// Compiled at the first failure, which most runs never have.
pub static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../configs/faults.toml"))
        .expect("the embedded table is valid")
});
