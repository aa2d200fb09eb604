//! The list prices of `configs/prices.toml`, as embedded in the binary.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Evaluator;
use super::presets::Presets;
use locarena_base::record::Price;

/// By the provider's host, then by model.
type PriceList = BTreeMap<String, BTreeMap<String, Price>>;

/// The price of an evaluator's model at its endpoint's host. Failing that, at its preset's: the endpoint may be
/// a gateway to that provider.
pub fn listed(evaluator: &Evaluator) -> Result<Option<Price>> {
    if evaluator.model.is_empty() {
        return Ok(None);
    }
    let list: PriceList = toml::from_str(include_str!("../../../configs/prices.toml"))?;
    let price_at = |endpoint: &str| {
        let url = reqwest::Url::parse(endpoint).ok()?;
        list.get(url.host_str()?)?.get(&evaluator.model).copied()
    };
    Ok(price_at(&evaluator.base_url).or_else(|| price_at(&preset_endpoint(evaluator)?)))
}

/// The `base_url` that the evaluator's preset has, whatever the manifest says.
fn preset_endpoint(evaluator: &Evaluator) -> Option<String> {
    let preset = Presets::Evaluators.get(evaluator.preset.as_ref()?).ok()?;
    Some(preset.get("base_url")?.as_str()?.to_string())
}
