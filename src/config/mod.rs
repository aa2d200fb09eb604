//! From a manifest's text to a checked [`Round`].
//!
//! The text is parsed twice: once as written, so that a wrong key or type is reported on the user's own
//! line, and once with the presets filled in under it.

mod check;
mod contestant;
mod evaluator;
mod manifest;
pub mod placeholders;
pub mod presets;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use check::{MAX_ATTEMPTS, is_round_id};
pub use contestant::{Arguments, Contestant, Retrieve};
pub use evaluator::{Evaluator, EvaluatorKind};
pub use manifest::{Dataset, DecisionRules, Manifest};
use presets::Presets;
pub use source::TomlSource;

use crate::support::error::{OrRefuse, bad_input, require};
use crate::support::{files, secrets, text};

/// A checked manifest with its presets and defaults filled in.
#[derive(Debug, Clone)]
pub struct Round {
    pub manifest: Manifest,
    pub source: TomlSource,
    /// The absolute folder that the manifest's paths start from.
    pub folder: PathBuf,
}

impl Round {
    /// Loads a manifest by path, or by its name in `rounds/`.
    pub fn load(path: &Path) -> Result<Round> {
        let by_name = Path::new("rounds").join(format!("{}.toml", path.display()));
        let path = if !path.is_file() && by_name.is_file() {
            &by_name
        } else {
            path
        };
        require!(
            path.exists(),
            "there is no manifest {}; `locarena init` writes one",
            path.display()
        );
        secrets::load_dotenv(Path::new("."))?;
        secrets::load_dotenv(files::parent(path))?;
        Round::from_source(TomlSource::read(path)?)
    }

    pub fn from_source(source: TomlSource) -> Result<Round> {
        source.parse::<Manifest>()?;
        let mut table: toml::Table = source.parse()?;
        for (key, value) in &mut table {
            let presets = match key.as_str() {
                "incumbent" | "challenger" | "contestants" => Presets::Servers,
                "evaluator" | "judges" => Presets::Evaluators,
                _ => continue,
            };
            let entries: Vec<(String, &mut toml::Value)> = match value {
                toml::Value::Array(items) => items
                    .iter_mut()
                    .enumerate()
                    .map(|(index, item)| (format!("{key}.{index}"), item))
                    .collect(),
                single => vec![(key.clone(), single)],
            };
            for (key, entry) in entries {
                let applied = entry
                    .as_table_mut()
                    .map_or(Ok(()), |entry| presets.apply(entry));
                applied.map_err(|error| {
                    bad_input(source.complaint(&format!("{key}.use"), &error.to_string()))
                })?;
            }
        }
        let folder = files::parent(&source.path)
            .canonicalize()
            .context("can't find the manifest's folder")?;
        let mut round = Round {
            manifest: table.try_into().or_refuse(|| source.path.display())?,
            source,
            folder,
        };
        round.fill_defaults()?;
        round.hide_secrets();
        check::check(&round.manifest, &round.source)?;
        Ok(round)
    }

    fn fill_defaults(&mut self) -> Result<()> {
        let manifest = &mut self.manifest;
        if manifest.id.is_empty() {
            manifest.id = text::slug(
                &self
                    .source
                    .path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy(),
            );
        }
        let further = manifest
            .contestants
            .iter_mut()
            .zip(1..)
            .map(|(c, n)| (format!("contestant-{n}"), Some(c)));
        let roles = [
            ("incumbent", manifest.incumbent.as_mut()),
            ("challenger", manifest.challenger.as_mut()),
        ];
        for (role, contestant) in roles
            .map(|(role, c)| (role.to_string(), c))
            .into_iter()
            .chain(further)
        {
            if let Some(contestant) = contestant.filter(|contestant| contestant.name.is_empty()) {
                contestant.name = role;
            }
        }
        for evaluator in std::iter::once(&mut manifest.evaluator).chain(&mut manifest.judges) {
            let names_a_model = !evaluator.model.is_empty() || !evaluator.base_url.is_empty();
            evaluator.kind.get_or_insert(if names_a_model {
                EvaluatorKind::Llm
            } else {
                EvaluatorKind::Retrieval
            });
            let endpoint = evaluator.base_url.trim().trim_end_matches('/');
            evaluator.base_url = endpoint.trim_end_matches("/chat/completions").to_string();
            if evaluator.price.is_none() {
                evaluator.price = presets::listed_price(evaluator)?;
            }
            if let Some(path) = &evaluator.prompt_file {
                require!(
                    evaluator.prompt.is_none(),
                    self.source.complaint(
                        "evaluator.prompt",
                        "give `prompt` or `prompt_file`, not both"
                    )
                );
                evaluator.prompt = Some(files::read_text(&self.folder.join(path), files::MIB)?);
            }
        }
        Ok(())
    }

    fn hide_secrets(&self) {
        let manifest = &self.manifest;
        secrets::secret("HF_TOKEN");
        secrets::hide_in_url(&manifest.repos.url);
        for evaluator in std::iter::once(&manifest.evaluator).chain(&manifest.judges) {
            secrets::hide_in_url(&evaluator.base_url);
            evaluator.key_variable().and_then(secrets::secret);
        }
        for contestant in manifest.all_contestants() {
            secrets::hide_in_url(contestant.url.as_deref().unwrap_or_default());
            // `--sort-key relevance` is no secret, and hiding a word would garble the replies.
            let in_commands = secrets::in_command(
                &[contestant.command_line(), contestant.prepare.concat()].concat(),
            );
            in_commands
                .iter()
                .filter(|value| value.contains(|c: char| c.is_ascii_digit()))
                .for_each(|value| secrets::hide(value));
            contestant
                .env
                .iter()
                .for_each(|(name, value)| secrets::hide_if_secret(name, value));
            contestant
                .headers_env
                .values()
                .for_each(|name| drop(secrets::secret(name)));
            for (name, value) in contestant
                .pass_env
                .iter()
                .filter_map(|name| Some((name, secrets::var(name)?)))
            {
                // A long value is a credential unless it is a place, whatever its name says.
                if secrets::is_secret_name(name) || (value.len() >= 12 && !value.starts_with('/')) {
                    secrets::hide(&value);
                }
            }
        }
    }

    pub fn path(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(below_home), Some(home)) => home.join(below_home),
            _ => self.folder.join(path),
        }
    }

    /// Keeps the named contestants. The first that remains is the incumbent.
    pub fn keep_only(&mut self, names: &[String]) -> Result<()> {
        let manifest = &mut self.manifest;
        let known: Vec<&str> = manifest
            .all_contestants()
            .map(|contestant| &*contestant.name)
            .collect();
        for name in names {
            require!(
                known.contains(&&**name),
                "--only: no contestant `{name}`; {}",
                text::suggest(name, &known)
            );
        }
        let kept: Vec<_> = manifest
            .all_contestants()
            .filter(|c| names.contains(&c.name))
            .cloned()
            .collect();
        let mut kept = kept.into_iter();
        (manifest.incumbent, manifest.challenger) = (kept.next(), kept.next());
        manifest.contestants = kept.collect();
        Ok(())
    }
}

impl Manifest {
    /// The incumbent, then the challengers.
    pub fn all_contestants(&self) -> impl Iterator<Item = &Contestant> {
        self.incumbent
            .iter()
            .chain(&self.challenger)
            .chain(&self.contestants)
    }

    /// Each contestant with the key of its table.
    pub fn keyed_contestants(&self) -> impl Iterator<Item = (String, &Contestant)> {
        let roles = [
            ("incumbent", &self.incumbent),
            ("challenger", &self.challenger),
        ];
        let further = self
            .contestants
            .iter()
            .enumerate()
            .map(|(index, c)| (format!("contestants.{index}"), c));
        roles
            .into_iter()
            .filter_map(|(role, c)| Some((role.to_string(), c.as_ref()?)))
            .chain(further)
    }
}
