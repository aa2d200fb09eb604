//! What a command is to run. Every mode is the same pipeline with another plan.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::shard::Shard;
use crate::bundle::{Mode, Resolved};
use crate::config::{Contestant, Evaluator, MAX_ATTEMPTS, Round};
use crate::dataset;
use crate::evaluator::system_prompt;
use crate::record::{DatasetRecord, Origin, Row, seeded_rank};
use crate::support::error::require;
use crate::support::{digest, text};

const PROBE_ATTEMPTS: u32 = 5;
/// Every cell's record is in memory when the bundle is sealed.
const MAX_CELLS: usize = 1_000_000;

/// The flags that shape a run. An estimate takes the same ones.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Options {
    /// Attempts of every row [default: the manifest's `attempts`; 5 for a probe]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ATTEMPTS)))]
    pub attempts: Option<u32>,
    /// Only the first K rows
    #[arg(long, value_name = "K")]
    pub rows: Option<std::num::NonZeroUsize>,
    /// Only these contestants, by name; the first that remains is the incumbent
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Run one part of the rows: `I/N` counts from 1, and `auto` reads a Slurm or Kubernetes index
    #[arg(long, value_name = "I/N")]
    pub shard: Option<String>,
    /// Where `evidence/` and `bundles/` go [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

pub struct Plan {
    /// With the options applied.
    pub round: Round,
    pub mode: Mode,
    /// The incumbent, then the challengers.
    pub contestants: Vec<Contestant>,
    /// The whole round's, in the seeded order.
    pub rows: Vec<Row>,
    pub dataset: DatasetRecord,
    pub shard: Option<Shard>,
    pub out: PathBuf,
    options: Options,
}

impl Plan {
    pub async fn new(mut round: Round, mode: Mode, options: Options) -> Result<Plan> {
        if !options.only.is_empty() {
            round.keep_only(&options.only)?;
        }
        let shard = options.shard.as_deref().map(Shard::parse).transpose()?;
        let manifest = &mut round.manifest;
        require!(
            shard.is_none() || mode.may_decide(),
            "only evaluate-n and evaluate-matrix take --shard"
        );
        require!(
            shard.is_none() || !manifest.decision.sequential,
            "a sequential test takes the rows one by one in a single order, and shards run at once; drop --shard or `sequential`"
        );
        require!(
            mode != Mode::Judge || !manifest.judges.is_empty(),
            "{} has no [[judges]]; add at least one",
            round.source.path.display()
        );
        let is_enlarged = options.attempts.is_some_and(|n| n > 1)
            || options.rows.is_some_and(|rows| rows.get() > 1);
        require!(
            !mode.is_smoke() || !is_enlarged,
            "a smoke is one attempt at one row, and so needs no approval; for more, use evaluate-n"
        );
        let usual_attempts = match mode {
            Mode::StabilityProbe => manifest.attempts.max(PROBE_ATTEMPTS),
            _ if mode.is_smoke() => 1,
            _ => manifest.attempts,
        };
        manifest.attempts = options.attempts.unwrap_or(usual_attempts);
        require!(
            mode != Mode::StabilityProbe || manifest.attempts > 1,
            "a probe compares attempts, so it needs -n 2 or more"
        );
        manifest.decision.sequential &= mode.may_decide();
        if mode == Mode::LiveSmoke {
            manifest.dataset = crate::config::Dataset {
                embedded: true,
                ..Default::default()
            };
        }
        let dataset::Rows {
            mut rows,
            mut record,
        } = dataset::load(&round).await?;
        let usual_rows = if mode.is_smoke() || mode == Mode::StabilityProbe {
            1
        } else {
            usize::MAX
        };
        rows.truncate(options.rows.map_or(usual_rows, usize::from));
        let is_real = round.manifest.dataset.hub.is_some()
            && rows.iter().all(|row| row.origin != Some(Origin::Synthetic));
        require!(
            mode != Mode::RealLcaSmoke || is_real,
            "real-lca-smoke refuses synthetic and local rows; set `hub` under [dataset], or use live-smoke"
        );
        (record.digest, record.rows_selected) = (dataset::digest_of(&rows), rows.len());
        rows.sort_by_cached_key(|row| seeded_rank(round.manifest.seed, &row.id));
        let (contestants, out) = (
            round.manifest.all_contestants().cloned().collect(),
            options.out.clone().unwrap_or_default(),
        );
        let plan = Plan {
            round,
            mode,
            contestants,
            rows,
            dataset: record,
            shard,
            out,
            options,
        };
        require!(
            plan.cells() <= MAX_CELLS,
            "{} cells are over the limit of a million; use fewer rows or attempts",
            plan.cells()
        );
        Ok(plan)
    }

    pub fn evidence(&self) -> PathBuf {
        self.out.join("evidence").join(&self.round.manifest.id)
    }

    pub fn cells_per_row(&self) -> usize {
        if self.mode == Mode::Judge {
            2 * self.round.manifest.judges.len()
        } else {
            self.contestants.len() * self.round.manifest.attempts as usize
        }
    }

    pub fn cells(&self) -> usize {
        self.rows.len() * self.cells_per_row()
    }

    /// The positions in `rows` that this process runs.
    pub fn own_rows(&self) -> Vec<usize> {
        self.shard.map_or_else(
            || (0..self.rows.len()).collect(),
            |shard| shard.rows(&self.rows),
        )
    }

    /// This process's part of the cap. The shards' parts sum to the round's.
    pub fn own_cap(&self) -> Option<f64> {
        self.round
            .manifest
            .budget
            .max_usd
            .map(|cap| cap * (self.own_rows().len() as f64 / self.rows.len() as f64))
    }

    /// The models that will be asked.
    pub fn models(&self) -> Vec<&Evaluator> {
        let manifest = &self.round.manifest;
        let drives = manifest.evaluator.has_model()
            && self
                .contestants
                .iter()
                .any(|contestant| contestant.predictions.is_none());
        if self.mode == Mode::Judge {
            manifest.judges.iter().collect()
        } else {
            drives.then_some(&manifest.evaluator).into_iter().collect()
        }
    }

    /// A row's contestants and attempts. Who goes first rotates, so that drift and prompt caches favour nobody.
    pub fn turn_order(&self, row: usize) -> Vec<(usize, u32)> {
        let (count, manifest) = (self.contestants.len(), &self.round.manifest);
        let start = (manifest.seed % count as u64) as usize + row;
        (1..=manifest.attempts)
            .flat_map(|attempt| {
                (0..count).map(move |turn| ((start + attempt as usize + turn) % count, attempt))
            })
            .collect()
    }

    pub fn prompt_digest(&self) -> Option<String> {
        let evaluator = &self.round.manifest.evaluator;
        evaluator
            .has_model()
            .then(|| digest::of_value(&(system_prompt(evaluator), &evaluator.examples)))
    }

    /// All that bears on the cost. An approval is bound to its digest, so its form must never change.
    pub fn for_approval(&self) -> Value {
        let manifest = &self.round.manifest;
        let model = |model: &&Evaluator| {
            json!({
                "model": model.model,
                "endpoint_sha256": digest::of(&model.base_url),
                "price": model.price,
                "prompt_sha256": digest::of_value(&(&model.prompt, &model.examples)),
                "options_sha256": digest::of_value(&(&model.extra_body, model.temperature)),
                "max_steps": model.max_steps,
                "max_cell_tokens": model.max_cell_tokens,
                "max_output_tokens": model.max_output_tokens,
                "max_tool_output_chars": model.max_tool_output_chars,
                "max_report_chars": model.max_report_chars,
            })
        };
        let contestant = |contestant: &Contestant| json!({"name": contestant.name, "settings_sha256": digest::of_settings(contestant)});
        json!({
            "mode": self.mode,
            "rows": self.rows.len(),
            "rows_sha256": self.dataset.digest,
            "attempts": manifest.attempts,
            "contestants": self.contestants.iter().map(contestant).collect::<Value>(),
            "models": self.models().iter().map(model).collect::<Value>(),
            "timeouts_s": [manifest.limits.tool_timeout_s, manifest.limits.start_timeout_s, manifest.limits.setup_timeout_s],
            "max_usd": manifest.budget.max_usd,
        })
    }

    pub fn approval_command(&self) -> String {
        let (options, path) = (&self.options, |path: &PathBuf| path.display().to_string());
        let flags = [
            (
                "--mode",
                Some(text::word(&self.mode)).filter(|_| self.mode != Mode::EvaluateN),
            ),
            ("-n", options.attempts.map(|attempts| attempts.to_string())),
            ("--rows", options.rows.map(|rows| rows.to_string())),
            (
                "--only",
                Some(options.only.join(",")).filter(|names| !names.is_empty()),
            ),
            ("--out", options.out.as_ref().map(path)),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_string(), value?]))
            .flatten();
        let words: Vec<String> = [
            "locarena".into(),
            "approve-cost".into(),
            path(&self.round.source.path),
        ]
        .into_iter()
        .chain(given)
        .collect();
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
    }

    pub fn resolved(&self) -> Result<Resolved> {
        Resolved::of(&self.round.manifest)
    }
}
