//! Ranks contestants across bundles, but only among those that faced the same rows, model and scoring.
//!
//! The [`Catalog`] lists the bundles, a [`League`] holds those that can be compared, a [`Ranking`] tests its
//! contestants against each other, and the [`Leaderboard`] is all the rankings as Markdown, HTML or JSON.

mod catalog;
mod columns;
mod league;
mod page;
mod ranking;
mod tables;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::html;
pub use catalog::Catalog;
use catalog::ListedBundle;
use league::{Competitor, Division, League};
use locarena_base::error::require;
use locarena_base::table::{Section, Term, escape_markdown};
use locarena_base::text::suggest;
use ranking::Ranking;

const TITLE: &str = "Leaderboard";
const INTRODUCTION: &str = "How well each server finds the files that a bug's real fix changed, \
    from validated bundles. Each ranking has one set of rows, one model and one scoring version, \
    so figures from two rankings can't be compared.";
const WHERE_ROWS_ARE: &str = "Each row's scores are in the page that `locarena leaderboard --output leaderboard.html` writes.";
const ONE_CALL: &str = "A round without a model sends each server one search \
    and reads the paths in its reply. It can't show how a model would use that server: \
    shorter queries, its other tools, reading code, or the tokens that all this costs. \
    It understates servers that are built for a model's short queries, \
    and the built-in graph server was built for exactly this call.";

pub struct Leaderboard<'e> {
    entries: &'e [ListedBundle<'e>],
    leagues: Vec<RankedLeague<'e>>,
}

struct RankedLeague<'e> {
    league: League<'e>,
    incumbent: Competitor<'e>,
    /// Of the main division, then of the flavours.
    rankings: Vec<Ranking<'e>>,
}

/// Hands `read` the leaderboard of `root`'s catalog, or of all its `bundles/` where it has none. Each ranking
/// that has a contestant named `incumbent` is measured against that one.
pub fn under<T>(
    root: &Path,
    incumbent: Option<&str>,
    read: impl FnOnce(&Leaderboard<'_>) -> Result<T>,
) -> Result<T> {
    let catalog = Catalog::under(root)?.unwrap_or_else(|| Catalog::of_all_bundles(root));
    let mut entries = catalog.load_entries(root)?;
    catalog::rank_each_run_once(&mut entries);
    require!(
        !entries.is_empty(),
        "there is no bundle to rank; run a round first, \
         and list its bundle in configs/datasets.toml if you have that file"
    );
    let leagues = League::group(&entries);
    if let Some(name) = incumbent {
        require_contestant(&leagues, name)?;
    }
    let ranked = leagues
        .into_iter()
        .map(|league| RankedLeague::of(league, incumbent));
    read(&Leaderboard {
        entries: &entries,
        leagues: ranked.collect(),
    })
}

fn require_contestant(leagues: &[League<'_>], name: &str) -> Result<()> {
    let competitors = leagues.iter().flat_map(League::all_competitors);
    let labels: BTreeSet<String> = competitors.map(|competitor| competitor.label).collect();
    let mut named = leagues.iter().map(|league| league.competitor_named(name));
    require!(
        named.any(|competitor| competitor.is_some()),
        "no ranking has a contestant `{name}`; {}",
        suggest(name, &Vec::from_iter(labels))
    );
    Ok(())
}

impl<'e> RankedLeague<'e> {
    fn of(league: League<'e>, incumbent: Option<&str>) -> RankedLeague<'e> {
        let named = incumbent.and_then(|name| league.competitor_named(name));
        let incumbent = named.unwrap_or_else(|| league.incumbent());
        let rankings = [Division::Main, Division::Flavours]
            .into_iter()
            .filter_map(|division| Ranking::of(&league, division, &incumbent))
            .collect();
        RankedLeague {
            league,
            incumbent,
            rankings,
        }
    }
}

impl<'e> Leaderboard<'e> {
    fn rankings(&self) -> impl Iterator<Item = &Ranking<'e>> {
        self.leagues.iter().flat_map(|ranked| &ranked.rankings)
    }

    fn easiest_first(&self) -> Vec<&League<'e>> {
        let mut leagues: Vec<_> = self.leagues.iter().map(|ranked| &ranked.league).collect();
        let ease = |league: &League<'_>| league.ease().unwrap_or(f64::MIN);
        leagues.sort_by(|left, right| ease(right).total_cmp(&ease(left)));
        leagues
    }

    fn has_one_call(&self) -> bool {
        let mut bundles = self
            .leagues
            .iter()
            .map(|ranked| ranked.league.first_bundle());
        bundles.any(|bundle| bundle.metadata().model.is_none())
    }

    fn terms(&self) -> Vec<Term> {
        columns::terms(&self.entries[0].bundle)
    }

    fn introduction(&self) -> Vec<&'static str> {
        let mut paragraphs = vec![INTRODUCTION];
        if self.has_one_call() {
            paragraphs.push(ONE_CALL);
        }
        paragraphs
    }

    /// The tables that speak of all rankings at once.
    fn overview(&self) -> Vec<Section> {
        let mut sections = vec![
            tables::ladder(&self.easiest_first()),
            tables::bundles(self.entries),
        ];
        sections.retain(|section| !section.table.rows.is_empty());
        sections
    }

    pub fn json(&self) -> Value {
        let mut sections: Vec<Section> = self.rankings().map(tables::ranking).collect();
        sections.extend(self.overview());
        sections.extend(self.easiest_first().into_iter().map(tables::by_row));
        json!({
            "title": TITLE,
            "introduction": self.introduction(),
            "sections": sections,
            "rankings": Vec::from_iter(self.rankings()),
        })
    }

    pub fn markdown(&self) -> String {
        let mut markdown = format!("# {TITLE}\n\n{INTRODUCTION} {WHERE_ROWS_ARE}\n\n");
        for ranking in self.rankings() {
            markdown += &ranking_markdown(ranking);
        }
        markdown += "## What the columns mean\n\n";
        for term in self.terms() {
            markdown += &format!("- **{}**: {}\n", term.name, term.meaning);
        }
        markdown += "\n";
        if self.has_one_call() {
            markdown += &format!("{ONE_CALL}\n\n");
        }
        for section in self.overview() {
            markdown += &section.markdown("##");
        }
        format!("{}\n", markdown.trim_end())
    }

    pub fn html(&self) -> Result<String> {
        let leagues = self
            .leagues
            .iter()
            .map(|ranked| page::league(&ranked.league, &ranked.rankings, &ranked.incumbent));
        let context = json!({
            "title": TITLE,
            "introduction": self.introduction(),
            "terms": self.terms(),
            "leagues": Vec::from_iter(leagues),
            "overview": self.overview(),
        });
        html::render("leaderboard.html", context)
    }
}

fn ranking_markdown(ranking: &Ranking<'_>) -> String {
    let note = format!("{} {}", ranking.summary, ranking.description);
    let mut markdown =
        Section::new(&ranking.title, note.trim_end(), ranking.table()).markdown("##");
    let mut sentences = Vec::from_iter(ranking.legend());
    let warnings = ranking.warnings.iter();
    sentences.extend(warnings.map(|warning| format!("Warning: {warning}")));
    if !sentences.is_empty() {
        markdown += &format!("{}\n\n", escape_markdown(&sentences.join(" ")));
    }
    markdown
}
