//! The agent that drove a run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub name: String,
    /// As its `version_command` printed it.
    pub version: Option<String>,
    /// What a reader of the scores must know of how it ran.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub warnings: BTreeSet<String>,
}

/// Bundles and journals hold these words, and a gate goes by them.
const SEARCH_NEEDS: &str = "'s own search needs `";

impl AgentRecord {
    /// What an agent of this name is called among the programs of a run.
    pub fn program_named(name: &str) -> String {
        format!("the agent `{name}`")
    }

    pub fn warn_of_missing(&mut self, program: &str) {
        self.warnings.insert(format!(
            "{}{SEARCH_NEEDS}{program}`, which is not on PATH; \
             without it, every server looks better than it is.",
            self.name
        ));
    }

    pub fn lacks_its_search(&self) -> bool {
        self.warnings
            .iter()
            .any(|warning| warning.contains(SEARCH_NEEDS))
    }

    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.name),
            None => self.name.clone(),
        }
    }

    /// The record of a run that was resumed, or that has several shards.
    pub fn after(mut self, earlier: Option<AgentRecord>) -> AgentRecord {
        let Some(earlier) = earlier else {
            return self;
        };
        if earlier.version != self.version {
            self.warnings.insert(format!(
                "some cells ran in {}, and others in {}.",
                earlier.label(),
                self.label()
            ));
        }
        self.warnings.extend(earlier.warnings);
        self
    }
}
