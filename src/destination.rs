//! What `--output` and `--out` may name.

use std::path::Path;

use anyhow::Result;
use clap::{ArgMatches, ValueEnum};

use locarena_base::error::{refuse, require};
use locarena_config::Round;
use locarena_host::resolved;
use locarena_rows::dataset;

const WRITERS_OF_ROWS: [&str; 3] = ["mine", "materialize-dataset", "screen"];
const OTHER_FORMATS_OF_ROWS: [&str; 5] = ["parquet", "csv", "tsv", "xlsx", "gz"];

/// For every command, before it starts.
pub fn check(matches: &ArgMatches) -> Result<()> {
    let Some((command, flags)) = matches.subcommand() else {
        return Ok(());
    };
    let path_of = |flag: &str| flags.try_get_one::<std::path::PathBuf>(flag).ok().flatten();
    if let Some(out) = path_of("out") {
        refuse_stored_work("--out", out)?;
    }
    let Some(output) = path_of("output") else {
        return Ok(());
    };
    refuse_stored_work("--output", output)?;
    require!(!output.is_dir(), "--output is a folder; give a file's name");
    if WRITERS_OF_ROWS.contains(&command) {
        let extension = extension_of(output).unwrap_or_default();
        require!(
            !OTHER_FORMATS_OF_ROWS.contains(&extension.as_str()),
            "--output ends in .{extension}, but `{command}` writes JSONL; give a name that ends in .jsonl"
        );
    } else if output.is_file() {
        let rows = dataset::read_files(std::slice::from_ref(output)).unwrap_or_default();
        require!(rows.is_empty(), "--output is a file of rows; give another");
    }
    Ok(())
}

fn refuse_stored_work(flag: &str, path: &Path) -> Result<()> {
    for folder in resolved(path).ancestors() {
        let has = |name: &str| folder.join(name).exists();
        require!(
            !(has("COMPLETE") && has("SHA256SUMS")),
            "{flag} is inside a bundle, and a bundle never changes; give a path outside it"
        );
        require!(
            !(has("run.json") && has("journal.jsonl")),
            "{flag} is inside a run's folder, which holds its paid work; give a path outside it"
        );
    }
    Ok(())
}

pub fn refuse_inputs_of(round: &Round, output: &Path) -> Result<()> {
    let output = resolved(output);
    let is_output = |input: &Path| resolved(&round.path(input)) == output;
    let mut rows = round
        .manifest
        .dataset
        .path
        .iter()
        .flat_map(|paths| paths.all());
    require!(
        !rows.any(|path| is_output(path)),
        "--output is the round's own file of rows; give another"
    );
    let mut predictions = round
        .manifest
        .all_contestants()
        .flat_map(|contestant| &contestant.predictions);
    require!(
        output != resolved(&round.source.path) && !predictions.any(|path| is_output(path)),
        "--output is the round's manifest, or its predictions; give another"
    );
    Ok(())
}

fn extension_of(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}

/// The format that was `given`, or else the one that the output's name promises.
pub fn format_of<F: ValueEnum>(given: Option<F>, output: Option<&Path>) -> Result<Option<F>> {
    let (None, Some(extension)) = (&given, output.and_then(extension_of)) else {
        return Ok(given);
    };
    let Ok(format) = F::from_str(&extension, true) else {
        let values = F::value_variants().iter().flat_map(F::to_possible_value);
        let names: Vec<String> = values.map(|value| value.get_name().into()).collect();
        refuse!(
            "--output ends in .{extension}, which is none of this command's formats; give --format with one of {}",
            names.join(", ")
        );
    };
    Ok(Some(format))
}
