//! The presets and prices of `configs/`, as embedded in the binary.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::Table;

use super::Evaluator;
use crate::record::Price;
use crate::support::error::OrRefuse;
use crate::support::text;

static SERVERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/configs/servers");
static EVALUATORS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/configs/evaluators");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Presets {
    Servers,
    Evaluators,
}

impl Presets {
    fn folder(self) -> &'static Dir<'static> {
        match self {
            Presets::Servers => &SERVERS,
            Presets::Evaluators => &EVALUATORS,
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        let mut names: Vec<_> = self
            .folder()
            .files()
            .filter_map(|f| f.path().file_stem()?.to_str())
            .collect();
        names.sort_unstable();
        names
    }

    /// Letter case and dots are free: `llama.cpp` is `llamacpp`.
    pub fn get(self, name: &str) -> Result<Table> {
        let plain = text::pattern!(r"\b\.\b")
            .replace_all(name, "")
            .to_lowercase();
        let file = self.folder().get_file(format!("{plain}.toml"));
        let file = file
            .or_refuse(|| format!("no preset `{name}`; {}", text::suggest(name, &self.names())))?;
        Ok(toml::from_slice(file.contents())?)
    }

    /// Fills in, under `table`, the preset that its `use` names.
    pub fn apply(self, table: &mut Table) -> Result<()> {
        let Some(name) = table
            .get("use")
            .and_then(|name| name.as_str())
            .map(str::to_lowercase)
        else {
            return Ok(());
        };
        if self == Presets::Servers {
            let renamed = table
                .get("name")
                .is_some_and(|own| own.as_str() != Some(&name));
            let varied = table
                .keys()
                .any(|key| !["use", "name", "description", "source"].contains(&&**key));
            if renamed && varied {
                table.entry("flavour_of").or_insert(name.clone().into());
            }
            table.entry("name").or_insert(name.clone().into());
        }
        for (key, value) in self.get(&name)? {
            match (table.get_mut(&key), value) {
                // Adding one variable must not switch a server's telemetry back on.
                (Some(toml::Value::Table(own)), toml::Value::Table(preset)) if key == "env" => {
                    for (variable, value) in preset {
                        own.entry(variable).or_insert(value);
                    }
                }
                (Some(_), _) => {}
                (None, value) => drop(table.insert(key, value)),
            }
        }
        Ok(())
    }
}

/// The listed price of an evaluator's model at its provider, known by preset or by endpoint.
pub fn listed_price(evaluator: &Evaluator) -> Result<Option<Price>> {
    #[derive(Deserialize)]
    struct PriceList {
        prices: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        provider: String,
        model: String,
        input: f64,
        output: f64,
    }
    let list: PriceList = toml::from_str(include_str!("../../configs/prices.toml"))?;
    for entry in list
        .prices
        .iter()
        .filter(|entry| entry.model == evaluator.model)
    {
        let endpoint = Presets::Evaluators.get(&entry.provider)?.remove("base_url");
        let same_preset = evaluator
            .preset
            .as_ref()
            .is_some_and(|p| p.eq_ignore_ascii_case(&entry.provider));
        if same_preset || endpoint.is_some_and(|url| url.as_str() == Some(&evaluator.base_url)) {
            return Ok(Some(Price {
                input: entry.input,
                output: entry.output,
            }));
        }
    }
    Ok(None)
}
