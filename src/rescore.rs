//! `rescore`: a child bundle under today's rules, or another round's.

use locarena_config::Round;
use std::path::PathBuf;

use anyhow::Result;

use super::args::Conclusion;
use super::{Output, reports, rounds};

#[derive(clap::Args)]
#[command(
    after_help = "The result is a new bundle that names its parent. It never promotes, \
since its rules were chosen after the answers were known.

Examples:
  locarena rescore bundles/round-001
  locarena rescore bundles/round-001 --round round.toml"
)]
pub struct Arguments {
    /// The bundle to score again. It is left as it is
    bundle: PathBuf,
    /// The manifest whose [objective] and [decision] apply. Its rows and contestants play no part [default: the
    /// bundle's own, with today's default objective in place of an older one]
    #[arg(long)]
    round: Option<PathBuf>,
    /// Print every table and warning, and not just the short report
    #[arg(long)]
    full: bool,
    /// Where `evidence/` and `bundles/` go [default: the current folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn rescore(arguments: Arguments) -> Result<Output> {
    let bundle = reports::open(&arguments.bundle)?;
    let round = arguments.round.as_deref().map(Round::load).transpose()?;
    let out = arguments.out.unwrap_or_default();

    let finished = locarena_run::rescore::rescore(&arguments.bundle, bundle, round.as_ref(), &out)?;
    let conclusion = Conclusion {
        full: arguments.full,
        ..Conclusion::default()
    };
    Ok(rounds::conclude(finished, conclusion))
}
