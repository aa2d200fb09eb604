//! For `ranking.py`: reads examples as JSON, and prints the weights that they give, and those without each repository.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use locarena_search::fit::{Example, without_repository};
use serde_json::json;

fn main() -> Result<()> {
    let examples: Vec<Example> = serde_json::from_reader(std::io::stdin().lock())?;
    let mut candidates = examples.iter().flat_map(|example| &example.files);
    let is_free = vec![
        true;
        candidates
            .next()
            .context("there is no candidate")?
            .signals
            .len()
    ];
    let mut without = BTreeMap::new();
    for repo in examples.iter().map(|example| &example.repo) {
        without
            .entry(repo)
            .or_insert_with(|| without_repository(&examples, &is_free, Some(repo)));
    }
    let all = without_repository(&examples, &is_free, None);
    println!("{}", json!({"all": all, "without": without}));
    Ok(())
}
