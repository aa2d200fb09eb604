//! What a command is to run. Every mode is the same pipeline with another plan.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::journal::CellKey;
use super::part::Part;
use super::reuse::Earlier;
use super::screen::{self, Screen};
use super::shard::Shard;
use super::{objective, rewrite};
use crate::bundle::{Mode, Resolved};
use crate::config::{Contestant, Dataset, Evaluator, MAX_ATTEMPTS, Round, StableSettings};
use crate::dataset::{self, Rows};
use crate::estimate::Workload;
use crate::record::{DatasetRecord, Origin, Row, seeded_rank};
use crate::support::error::{refuse, require};
use crate::support::{digest, text};
use crate::{evaluator, provider, support};

const PROBE_ATTEMPTS: u32 = 5;
/// Every cell's record is in memory when the bundle is sealed.
const MAX_CELLS: usize = 1_000_000;

/// The flags that shape a run. An estimate takes the same ones.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Options {
    /// How many times each contestant tries each row [default: the manifest's `attempts`; at least 5 for stability-probe]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ATTEMPTS)))]
    pub attempts: Option<u32>,
    /// Only the first K rows
    #[arg(long, value_name = "K")]
    pub rows: Option<std::num::NonZeroUsize>,
    /// Only the rows with these ids
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<String>,
    /// Only these contestants, such as `grep,mine`. The first is the incumbent, which the others must beat
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Reuse the answers of earlier runs wherever nothing has changed, and run only the rest
    #[arg(long)]
    pub reuse: bool,
    /// Run only part I of N, such as 2/8, to split a run among machines. `auto` asks Slurm or Kubernetes
    #[arg(long, value_name = "I/N")]
    pub shard: Option<String>,
    /// Where to put `bundles/` (the results) and `evidence/` (working files) [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[arg(skip)]
    pub screen: Screen,
}

/// A round as a command asks for it. It says which rows to load, and with those it becomes a [`Plan`].
pub struct Request {
    /// With the options applied.
    pub round: Round,
    mode: Mode,
    shard: Option<Shard>,
    options: Options,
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
    pub(super) options: Options,
    /// Empty without `--reuse`.
    pub(super) earlier: Earlier,
    /// None unless it is one of a campaign's runs.
    pub(super) part: Option<Part>,
}

impl Request {
    pub fn new(mut round: Round, mode: Mode, mut options: Options) -> Result<Request> {
        if mode == Mode::Improve {
            require!(
                options.only.is_empty(),
                "`improve` runs only the manifest's [challenger]; remove --only"
            );
            // Its trials reuse what they can in any case, and its test nothing.
            options.reuse = false;
        }
        if !options.only.is_empty() {
            round.keep_only(&options.only)?;
        }
        if mode == Mode::Screen {
            options.screen.narrow(&mut round)?;
        }
        if mode == Mode::Rewrite {
            rewrite::narrow(&mut round, &options)?;
        }
        let manifest = &mut round.manifest;
        let shard = options.shard.as_deref().map(Shard::parse).transpose()?;
        if shard.is_some() {
            require!(
                mode.may_decide(),
                "only `run` (evaluate-n) and evaluate-matrix take --shard"
            );
            require!(
                !manifest.decision.sequential,
                "--shard can't be used with `sequential = true`, which takes the rows one by \
                 one; remove one of the two"
            );
        }
        if options.reuse {
            require!(
                mode.may_decide() || mode == Mode::Screen,
                "only `run` and `screen` take --reuse, since a smoke test or a stability probe \
                 needs fresh answers; remove it"
            );
        }
        if mode == Mode::Judge && manifest.judges.is_empty() {
            refuse!(
                "{} has no [[judges]]; add at least one",
                round.source.path.display()
            );
        }
        manifest.attempts = attempts(mode, manifest.attempts, &options)?;
        manifest.decision.sequential &= mode.may_decide() || mode == Mode::Improve;
        if mode == Mode::LiveSmoke {
            manifest.dataset = Dataset {
                embedded: true,
                ..Dataset::default()
            };
        }
        Ok(Request {
            round,
            mode,
            shard,
            options,
        })
    }

    pub(super) fn evidence(&self) -> PathBuf {
        let out = self.options.out.clone().unwrap_or_default();
        evidence_of(&self.round, &out)
    }
}

fn evidence_of(round: &Round, out: &Path) -> PathBuf {
    out.join("evidence").join(&round.manifest.id)
}

fn attempts(mode: Mode, in_manifest: u32, options: &Options) -> Result<u32> {
    if mode.is_smoke() {
        let is_enlarged = options.attempts.is_some_and(|n| n > 1)
            || options.rows.is_some_and(|rows| rows.get() > 1);
        require!(
            !is_enlarged,
            "a smoke test is always one attempt at one row, since it needs no cost approval; \
             for more, use `locarena run`"
        );
        return Ok(1);
    }
    if mode == Mode::StabilityProbe {
        let attempts = options.attempts.unwrap_or(in_manifest.max(PROBE_ATTEMPTS));
        require!(
            attempts > 1,
            "stability-probe compares attempts, so it needs -n 2 or more"
        );
        return Ok(attempts);
    }
    if mode == Mode::Screen {
        return Ok(options.attempts.unwrap_or(1));
    }
    Ok(options.attempts.unwrap_or(in_manifest))
}

fn keep_ids(rows: &mut Vec<Row>, ids: &[String]) -> Result<()> {
    let wanted: BTreeSet<&str> = ids.iter().map(|id| id.trim()).collect();
    let known: BTreeSet<&str> = rows.iter().map(|row| row.id.as_str()).collect();
    if let Some(unknown) = wanted.difference(&known).next() {
        let nearest = text::nearest(unknown, known.iter().copied()).unwrap_or_default();
        refuse!(
            "--ids: none of the rows that [dataset] selects has the id `{unknown}`; did you mean `{nearest}`?"
        );
    }
    rows.retain(|row| wanted.contains(row.id.as_str()));
    Ok(())
}

pub fn check_cells(cells: usize) -> Result<()> {
    require!(
        cells <= MAX_CELLS,
        "{cells} cells are over the limit of a million; use fewer rows or attempts"
    );
    Ok(())
}

impl Plan {
    pub fn new(request: Request, loaded: Rows) -> Result<Plan> {
        let Request {
            mut round,
            mode,
            shard,
            options,
        } = request;
        let Rows {
            mut rows,
            mut record,
            unreadable,
        } = loaded;
        for id in &round.manifest.dataset.leave_out {
            require!(
                rows.iter().any(|row| row.id == *id) || unreadable.contains(id),
                "`leave_out` names `{id}`, which is none of the selected rows; check its spelling"
            );
        }
        if !options.ids.is_empty() {
            keep_ids(&mut rows, &options.ids)?;
            round.manifest.dataset.ids = rows.iter().map(|row| row.id.clone()).collect();
        }
        if let Some(most) = options.rows {
            rows.truncate(most.get());
        } else if mode.is_smoke() || mode == Mode::StabilityProbe {
            rows.truncate(1);
        }
        if mode == Mode::RealLcaSmoke {
            let has_synthetic = rows.iter().any(|row| row.origin == Some(Origin::Synthetic));
            require!(
                round.manifest.dataset.hub.is_some() && !has_synthetic,
                "real-lca-smoke refuses synthetic and local rows; set `hub` under [dataset], or use live-smoke"
            );
        }
        if mode.may_decide() || mode == Mode::Improve {
            objective::check(&round, &rows)?;
        }
        record.digest = dataset::digest_of(&rows);
        record.rows_selected = rows.len();
        rows.sort_by_cached_key(|row| seeded_rank(round.manifest.seed, &row.id));
        let mut plan = Plan {
            contestants: round.manifest.all_contestants().cloned().collect(),
            out: options.out.clone().unwrap_or_default(),

            round,
            mode,
            rows,
            dataset: record,
            shard,
            options,
            earlier: Earlier::default(),
            part: None,
        };
        check_cells(plan.cells())?;
        if plan.options.reuse {
            plan.earlier = Earlier::find(&plan)?;
        }
        Ok(plan)
    }

    pub fn evidence(&self) -> PathBuf {
        evidence_of(&self.round, &self.out)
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

    pub fn has_cells_to_drive(&self) -> bool {
        self.contestants
            .iter()
            .any(|contestant| contestant.predictions.is_none())
    }

    /// The models that will be asked.
    pub fn models(&self) -> Vec<&Evaluator> {
        if self.mode == Mode::Judge {
            return self.round.manifest.judges.iter().collect();
        }
        if !self.has_cells_to_drive() {
            return Vec::new();
        }
        Vec::from_iter(self.round.model())
    }

    /// How many of a contestant's cells on a row must be paid for.
    fn cells_to_run(&self, row: &Row, contestant: &Contestant) -> usize {
        let attempts = 1..=self.round.manifest.attempts;
        let keys = attempts.map(|attempt| CellKey::new(&row.id, &contestant.name, attempt));
        keys.filter(|key| !self.earlier.has(key)).count()
    }

    pub fn workload(&self) -> Workload<'_> {
        Workload {
            round: &self.round,
            rows: &self.rows,
            cells: self.cells(),
            reused_cells: self.earlier.cell_count(),
            cells_to_run: Box::new(|row, contestant| self.cells_to_run(row, contestant)),
            mode: self.mode,
            may_decide: self.mode.may_decide(),
            models: self.models(),
            prompt: self.prompt().unwrap_or_default(),
            bundles: self.out.join("bundles"),
        }
    }

    pub fn check_keys(&self) -> Result<()> {
        for model in self.models() {
            provider::api_key(model)?;
        }
        Ok(())
    }

    pub fn max_preparing(&self) -> usize {
        self.round
            .manifest
            .limits
            .max_preparing
            .unwrap_or_else(support::cores)
    }

    /// A row's contestants and attempts. Who goes first rotates, so that drift and prompt caches favour nobody.
    pub fn turn_order(&self, row: usize) -> Vec<(usize, u32)> {
        let manifest = &self.round.manifest;
        let count = self.contestants.len();
        let start = (manifest.seed % count as u64) as usize + row;
        let mut order = Vec::new();
        for attempt in 1..=manifest.attempts {
            for turn in 0..count {
                order.push(((start + attempt as usize + turn) % count, attempt));
            }
        }
        order
    }

    /// The seed that the model is given.
    pub fn seed_of(&self, attempt: u32) -> u64 {
        let seed = self
            .round
            .manifest
            .seed
            .wrapping_add(u64::from(attempt) - 1);
        if self.mode == Mode::Screen {
            seed ^ screen::SEED_BIT
        } else {
            seed
        }
    }

    /// What the evaluator tells its model, if it has one.
    pub fn prompt(&self) -> Option<String> {
        (evaluator::kind(self.round.manifest.evaluator.kind()).prompt)(&self.round)
    }

    pub fn prompt_digest(&self) -> Option<String> {
        let examples = &self.round.manifest.evaluator.stable_json()["examples"];
        Some(digest::of_value(&(self.prompt()?, examples)))
    }

    pub fn resolved(&self) -> Result<Resolved> {
        Resolved::of(&self.round.manifest)
    }
}
