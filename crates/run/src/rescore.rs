//! Seals a bundle's cells again under today's rules, or another round's. No server, model or row is needed.

use std::path::Path;

use anyhow::Result;

use super::{Finished, finish};
use locarena_base::error::require;
use locarena_base::files;
use locarena_base::record::Metric;
use locarena_bundle::{Bundle, Parent};
use locarena_config::Round;

pub fn rescore(
    folder: &Path,
    bundle: Bundle,
    round: Option<&Round>,
    out: &Path,
) -> Result<Finished> {
    let parent = Parent {
        bundle: files::name_of(&folder.canonicalize()?),
        sha256: locarena_bundle::digest_of(folder)?,
    };
    let manifest = round.map(|round| &round.manifest);
    let child = Bundle::of(bundle.record.rescored(manifest, parent)?, None);

    let mut cells = child.record.cells.iter();
    let fault = "this [objective] can't be measured for every contestant on any row of the \
                 bundle. Add a metric of files, such as `average_precision`";
    require!(
        cells.any(|cell| cell.metric(Metric::Objective).is_some()),
        round.map_or(fault.into(), |round| round
            .source
            .complaint("objective", fault))
    );
    finish::publish(child, out, &[])
}
