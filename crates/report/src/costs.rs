//! What an attempt at a row costs, for the top of a report and for its charts.

use locarena_base::record::Cell;
use locarena_base::table::{dollars, grouped};
use locarena_bundle::Bundle;
use locarena_bundle::score::mean;
use locarena_bundle::verdict::{Comparison, CostBasis, CostFinding};

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Dollars,
    ModelTokens,
    /// What a model would have had to read, where none ran.
    ReplyTokens,
    Seconds,
}

impl Measure {
    /// Those that mean something in this round, the main one first.
    pub fn all_of(bundle: &Bundle) -> Vec<Measure> {
        if bundle.metadata().model.is_none() {
            return vec![Measure::ReplyTokens, Measure::Seconds];
        }
        match CostBasis::at(bundle.settings().evaluator.price) {
            CostBasis::Usd => vec![Measure::Dollars],
            CostBasis::Tokens => vec![Measure::ModelTokens],
        }
    }

    /// For each row, the mean of a contestant's attempts. What imported answers took is unknown, and not zero.
    pub fn by_row(self, bundle: &Bundle, contestant: usize) -> Vec<f64> {
        if is_imported(bundle, contestant) {
            return Vec::new();
        }
        let rows = bundle.grid().by_row(contestant);
        rows.filter_map(|attempts| mean(attempts.iter().map(|cell| self.of(cell))))
            .collect()
    }

    fn of(self, cell: &Cell) -> f64 {
        match self {
            Measure::Dollars => cell.usage.cost_usd.unwrap_or(0.0),
            Measure::ModelTokens => cell.usage.tokens() as f64,
            Measure::ReplyTokens => {
                let tools = cell.tools.values();
                tools.map(|used| used.reply_tokens as f64).sum()
            }
            Measure::Seconds => {
                (cell.timings.prepare_ms as f64 + cell.timings.tool_ms as f64) / 1e3
            }
        }
    }

    fn mean_in_words(self, bundle: &Bundle, contestant: usize) -> String {
        let amount = mean(self.by_row(bundle, contestant)).unwrap_or(0.0);
        match self {
            Measure::Dollars => dollars(Some(amount)),
            Measure::Seconds => format!("{amount:.2} s"),
            Measure::ModelTokens | Measure::ReplyTokens => {
                format!("{} tokens", grouped(amount.round() as u64))
            }
        }
    }
}

fn is_imported(bundle: &Bundle, contestant: usize) -> bool {
    let entrant = bundle.settings().entrants().nth(contestant);
    entrant.is_some_and(|entrant| entrant.predictions.is_some())
}

/// The cost of the challenger at `at`, beside the incumbent's.
pub fn in_words(bundle: &Bundle, at: usize, comparison: &Comparison) -> String {
    for contestant in [at, 0] {
        if is_imported(bundle, contestant) {
            let name = &bundle.contestants[contestant];
            return format!("Unknown, since the answers of {name} were imported.");
        }
    }
    let incumbent = &comparison.incumbent;
    let amounts = |measure: Measure| [at, 0].map(|who| measure.mean_in_words(bundle, who));
    if bundle.metadata().model.is_none() {
        let [tokens, their_tokens] = amounts(Measure::ReplyTokens);
        let [time, their_time] = amounts(Measure::Seconds);
        return format!(
            "No model ran. On average it replied with {tokens} in {time}, indexing included, \
             and {incumbent} with {their_tokens} in {their_time}."
        );
    }
    let [own, theirs] = amounts(Measure::all_of(bundle)[0]);
    let averages = format!("On average it spent {own} an attempt, and {incumbent} {theirs}.");
    match finding(comparison) {
        Some(finding) => format!("{finding} {averages}"),
        None => averages,
    }
}

fn finding(comparison: &Comparison) -> Option<String> {
    let cost = comparison.cost.as_ref()?;
    let finding = match cost.finding {
        CostFinding::Cheaper => "Cheaper",
        CostFinding::Dearer => "Dearer",
        CostFinding::Same => "The same",
        CostFinding::Unsettled => "Unsettled",
    };
    let [low, high] = cost.interval?;
    Some(format!(
        "{finding}. {:.2} times the {}, and the rows allow {low:.2} to {high:.2}.",
        cost.ratio?,
        cost.basis.noun()
    ))
}
