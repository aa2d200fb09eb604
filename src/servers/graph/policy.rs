//! The weights of the signals, and the ranking that they give.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;

use super::query::Query;
use super::signals::{self, SIGNALS};
use crate::config::TomlSource;
use crate::servers::bm25;
use crate::support::error::{refuse, require};
use crate::support::text;

/// A query that is one name asks for its definition, whatever the weights say.
const OUTRIGHT: f32 = 20.0;

pub struct Policy {
    /// In the order of [`SIGNALS`].
    weights: Vec<f32>,
    /// `resolve` is sure when the best file's chance is at least this.
    pub sure_above: f32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    sure_above: Option<f32>,
    #[serde(default)]
    weights: BTreeMap<String, f32>,
}

pub struct Ranking {
    /// The documents that match at all, best first.
    pub order: Vec<usize>,
    /// Each document's chance of being the file to fix. The default weights are fitted to make it one.
    pub chances: Vec<f32>,
    pub confidence: f32,
    pub signals: Vec<Vec<f32>>,
}

impl Policy {
    /// The built-in policy, overlaid by `file`, less the signals named in `without`.
    pub fn load(file: Option<&Path>, without: &[String]) -> Result<Policy> {
        let built_in = TomlSource {
            path: "policy.toml".into(),
            text: include_str!("../../../configs/policy.toml").into(),
        };
        let (mut policy, names) = (
            Policy {
                weights: vec![0.0; SIGNALS.len()],
                sure_above: 0.0,
            },
            signals::names(),
        );
        let unknown = |name: &str| {
            format!(
                "there is no signal `{name}`; {}",
                text::suggest(name, &names)
            )
        };
        for source in [Some(built_in), file.map(TomlSource::read).transpose()?]
            .into_iter()
            .flatten()
        {
            let given: PolicyFile = source.parse()?;
            policy.sure_above = given.sure_above.unwrap_or(policy.sure_above);
            for (name, weight) in given.weights {
                let key = format!("weights.{name}");
                let Some(at) = names.iter().position(|known| *known == name) else {
                    refuse!(source.complaint(&key, &unknown(&name)))
                };
                require!(
                    weight.abs() <= 1000.0,
                    source.complaint(&key, "a weight is from -1000 to 1000")
                );
                policy.weights[at] = weight;
            }
        }
        for name in without {
            let Some(at) = names.iter().position(|known| known == name) else {
                refuse!(unknown(name))
            };
            policy.weights[at] = 0.0;
        }
        Ok(policy)
    }

    pub fn rank(&self, query: &Query<'_>) -> Ranking {
        let signals: Vec<Vec<f32>> = SIGNALS
            .par_iter()
            .map(|(_, signal)| signal(query))
            .collect();
        let (index, by_path) = (
            query.index,
            query.index.paths.scores(&query.all, bm25::USUAL),
        );
        let mut scores: Vec<f32> = (0..index.documents.len())
            .map(|at| {
                signals
                    .iter()
                    .zip(&self.weights)
                    .map(|(s, weight)| s[at] * weight)
                    .sum()
            })
            .collect();
        let named = query.named_outright();
        named.iter().for_each(|at| scores[*at] += OUTRIGHT);
        // A prior alone makes no file an answer. A file with no word of the query must be used by one that has.
        let mut matches: Vec<bool> = query
            .by_body
            .iter()
            .zip(by_path)
            .map(|(body, path)| body + path > 0.0)
            .collect();
        let direct: Vec<usize> = (0..matches.len()).filter(|at| matches[*at]).collect();
        direct
            .iter()
            .flat_map(|at| &index.documents[*at].uses)
            .for_each(|(used, _)| matches[*used] = true);
        let mut order: Vec<usize> = (0..matches.len()).filter(|at| matches[*at]).collect();
        order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        let mut chances = vec![0.0; scores.len()];
        order
            .iter()
            .for_each(|at| chances[*at] = (scores[*at] - scores[order[0]]).exp());
        let total = chances.iter().sum::<f32>().max(1.0);
        chances.iter_mut().for_each(|chance| *chance /= total);
        Ranking {
            confidence: if named.len() > 1 { 0.0 } else { 1.0 / total },
            order,
            chances,
            signals,
        }
    }
}
