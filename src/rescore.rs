//! `rescore`: a child bundle under another round's rules.

use locarena_config::Round;
use std::path::PathBuf;

use anyhow::Result;

use super::args::Gates;
use super::{Output, reports, rounds};

#[derive(clap::Args)]
#[command(
    after_help = "The result is a new bundle that names its parent. It never promotes, \
since its rules were chosen after the answers were known.

Example:
  locarena rescore bundles/round-001 --round round.toml"
)]
pub struct Arguments {
    /// The bundle to score again. It is left as it is
    bundle: PathBuf,
    /// The manifest whose [objective] and [decision] apply. Its rows and contestants play no part
    #[arg(long)]
    round: PathBuf,
    /// Where `evidence/` and `bundles/` go [default: the current folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn rescore(arguments: Arguments) -> Result<Output> {
    let bundle = reports::open(&arguments.bundle)?;
    let round = Round::load(&arguments.round)?;
    let out = arguments.out.unwrap_or_default();

    let finished = locarena_run::rescore::rescore(&arguments.bundle, bundle, &round, &out)?;
    Ok(rounds::conclude(finished, Gates::default()))
}
