//! The search that a contestant declares for a round without a model.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Arguments;

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Retrieve {
    One(SearchCall),
    Several(Vec<SearchCall>),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchCall {
    pub tool: String,
    /// May use `{issue}`; `{title}`, its first line; and its code-like words, as `{identifiers}` or `{identifiers_regex}`.
    #[serde(default)]
    pub arguments: Arguments,
    /// Cuts each of those placeholders.
    pub max_query_chars: Option<usize>,
    /// A regular expression; only its matches (its first group, if it has one) are read for paths.
    pub pattern: Option<String>,
    /// `false` says that the order of the reply means nothing. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranked: Option<bool>,
}

impl Retrieve {
    /// Is 1 for the servers of a round without a model, which may then list their results and quote no code.
    pub const NO_MODEL_VARIABLE: &str = "LOCARENA_NO_MODEL";

    pub fn calls(&self) -> &[SearchCall] {
        match self {
            Retrieve::One(call) => std::slice::from_ref(call),
            Retrieve::Several(calls) => calls,
        }
    }

    pub fn is_ranked(&self) -> bool {
        self.calls().iter().any(SearchCall::is_ranked)
    }
}

impl SearchCall {
    pub fn is_ranked(&self) -> bool {
        self.ranked != Some(false)
    }
}

/// `untagged` would lose the name and the line of a wrong key.
impl<'de> Deserialize<'de> for Retrieve {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrSeveral)
    }
}

struct OneOrSeveral;

impl<'de> Visitor<'de> for OneOrSeveral {
    type Value = Retrieve;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table with `tool` and `arguments`, or a list of such tables")
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Retrieve, A::Error> {
        SearchCall::deserialize(MapAccessDeserializer::new(table)).map(Retrieve::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Retrieve, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Retrieve::Several)
    }
}
