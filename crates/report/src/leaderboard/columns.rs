//! A ranking's figures as text, and what each column means.

use super::ranking::{Place, Ranking};
use crate::{findings, glossary, sections};
use locarena_base::record::Metric;
use locarena_base::table::{ABSENT, Table, Term, decimal, dollars, out_of, percent};
use locarena_base::text::word;
use locarena_bundle::Bundle;

/// They hold for every ranking, so `bundle` may be any.
pub fn terms(bundle: &Bundle) -> Vec<Term> {
    let mut terms = vec![
        Term::new(
            "rank",
            "1, plus the number of contestants shown to be more accurate. \
             So those that the rows (the bug reports) can't tell apart share a rank.",
        ),
        Term::new(
            "objective",
            "The score that is ranked, from 0 to 1. By default it weighs AP, with a model also symbols and lines, and proximity, \
             which is how near the answer is to the right files in the code's graph.",
        ),
        Term::new(
            "accuracy",
            "The objective less the incumbent's: better, worse, the same, or unsettled if these rows can't tell.",
        ),
        Term::new(
            "cost",
            "The model's dollars or tokens over the incumbent's: cheaper, dearer, the same or unsettled.",
        ),
    ];
    let of_files = |term: &Term| term.name == "AP" || term.name.starts_with("acc@");
    terms.extend(glossary::scores(bundle).into_iter().filter(of_files));
    terms.push(Term::new(
        "failed",
        "The cells in which its server broke. A cell is one attempt at one row.",
    ));
    terms
}

impl Place<'_> {
    pub fn version_text(&self) -> String {
        match &self.version {
            Some(version) => version.clone(),
            None if self.competitor.is_imported => "imported".into(),
            None => ABSENT.into(),
        }
    }

    pub fn average_precision(&self) -> String {
        decimal(self.competitor.standing.mean(Metric::AveragePrecision))
    }

    pub fn rate(&self, metric: Metric) -> String {
        sections::rate(self.competitor.standing, metric)
    }

    pub fn cost_per_cell(&self) -> Option<f64> {
        let standing = self.competitor.standing;
        Some(standing.usage.cost_usd? / standing.cells as f64)
    }

    pub fn failures(&self) -> String {
        let standing = self.competitor.standing;
        out_of(standing.server_failures() as f64, standing.cells)
    }

    fn accuracy_text(&self) -> String {
        let Some(accuracy) = &self.accuracy else {
            return "the incumbent".into();
        };
        format!(
            "{}: {}",
            word(&accuracy.finding),
            findings::difference(accuracy)
        )
    }

    fn cost_text(&self) -> String {
        let Some(cost) = &self.cost else {
            return ABSENT.into();
        };
        let finding = word(&cost.finding);
        match findings::ratio(cost) {
            Some(ratio) => format!("{finding}: {ratio} times the {}", cost.basis.noun()),
            None => finding,
        }
    }
}

impl Ranking<'_> {
    /// How to read the table's findings.
    pub fn legend(&self) -> Option<String> {
        let mut places = self.contestants.iter();
        places.find(|place| place.accuracy.is_some())?;
        Some(format!(
            "Each is compared with the incumbent, {}. In brackets is the {} interval: \
             the values that these rows can't rule out.",
            self.incumbent,
            percent(Some(1.0 - self.alpha))
        ))
    }

    /// It leaves out the columns that have nothing to show, such as dollars at a price of zero.
    pub fn table(&self) -> Table {
        let places = &self.contestants;
        let mut header = Vec::new();
        let mut rows = vec![Vec::new(); places.len()];
        let mut add = |name: &str, text_of: &dyn Fn(&Place<'_>) -> String| {
            header.push(name.to_string());
            for (row, place) in rows.iter_mut().zip(places) {
                row.push(text_of(place));
            }
        };
        add("rank", &|place| place.rank.to_string());
        add("contestant", &|place| place.name.clone());
        add("objective", &|place| decimal(place.objective));
        let accuracy = format!("accuracy against {}", self.incumbent);
        add(&accuracy, &|place| place.accuracy_text());
        if places.iter().any(|place| place.cost.is_some()) {
            let cost = format!("cost against {}", self.incumbent);
            add(&cost, &|place| place.cost_text());
        }
        if places.iter().any(|place| place.cost_per_cell() > Some(0.0)) {
            add("cost a cell", &|place| dollars(place.cost_per_cell()));
        }
        add("AP", &|place| place.average_precision());
        add("acc@1", &|place| place.rate(Metric::FileAccAt1));
        add("acc@5", &|place| place.rate(Metric::FileAccAt5));
        add("failed", &|place| place.failures());
        add("version", &|place| place.version_text());
        add("bundle", &|place| place.bundle.to_string());
        Table::new(header, rows)
    }
}
