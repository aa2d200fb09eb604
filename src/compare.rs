//! `compare`: two results, paired on their common rows.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Output, reports};
use locarena_base::error::{bad_input, refuse};
use locarena_base::files;
use locarena_bundle::Bundle;
use locarena_report::compare::{Compared, Difference};
use locarena_report::pairing::Side;

#[derive(clap::Args)]
#[command(
    after_help = "The runs must have the same evaluator, model, prompt, limits, scoring and objective. \
Otherwise it exits 2, and says what differs. It promotes nobody.

Example:
  locarena compare bundles/round-001:mine bundles/round-002:mine"
)]
pub struct Arguments {
    /// The result to measure from: a bundle, and the name of one of its contestants
    #[arg(value_name = "BUNDLE:NAME")]
    baseline: String,
    /// The result to judge. A difference above zero is in its favour
    #[arg(value_name = "BUNDLE:NAME")]
    candidate: String,
}

/// One `BUNDLE:NAME`, opened.
struct Named<'a> {
    given: &'a str,
    folder: &'a Path,
    bundle: Bundle,
    contestant: usize,
}

impl<'a> Named<'a> {
    fn open(given: &'a str) -> Result<Named<'a>> {
        // Either part may hold a colon of its own.
        let mut readings = given
            .rmatch_indices(':')
            .map(|(at, _)| (Path::new(&given[..at]), &given[at + 1..]));
        let Some((folder, name)) = readings.find(|(folder, _)| folder.is_dir()) else {
            let folder = match given.rsplit_once(':') {
                Some((folder, _)) if !Path::new(given).is_dir() => folder,
                _ => given,
            };
            let names = reports::open(Path::new(folder))?.contestants;
            refuse!(
                "say which contestant, as in {given}:{}; that bundle has {}",
                names[names.len().min(2) - 1],
                names.join(", ")
            );
        };
        let bundle = reports::open(folder)?;
        Ok(Named {
            given,
            folder,
            contestant: reports::contestant_named(&bundle, name)?,
            bundle,
        })
    }

    fn short_label(&self) -> String {
        let name = &self.bundle.contestants[self.contestant];
        format!("{}:{name}", files::name_of(self.folder))
    }

    fn beside(&self, other: &Named<'_>) -> Side<'_> {
        let mut label = self.short_label();
        if label == other.short_label() {
            label = self.given.to_string();
        }
        Side {
            label,
            path: self.folder.display().to_string(),
            bundle: &self.bundle,
            contestant: self.contestant,
        }
    }
}

pub fn compare(arguments: &Arguments) -> Result<Output> {
    let baseline = Named::open(&arguments.baseline)?;
    let candidate = Named::open(&arguments.candidate)?;
    match Compared::of(&baseline.beside(&candidate), &candidate.beside(&baseline)) {
        Ok(compared) => Ok(Output::new(json!(compared), compared.text())),
        Err(differences) => Ok(Output {
            json: json!({"differences": differences}),
            text: String::new(),
            failure: Some(bad_input(Difference::explain(&differences))),
        }),
    }
}
