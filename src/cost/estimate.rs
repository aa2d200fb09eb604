//! What a run is expected to cost, and the most that it can.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::history::History;
use crate::bundle::Mode;
use crate::config::Evaluator;
use crate::record::Row;
use crate::runner::{Plan, judge};
use crate::support::table::{Table, dollars, grouped};
use crate::support::{digest, files, text};

/// Round figures for a cell where no earlier run is known. The first real run replaces them.
const SCHEMA_TOKENS: f64 = 1500.0;
const TYPICAL_STEPS: u32 = 6;
const TYPICAL_TOOL_TOKENS: f64 = 1000.0;
const TYPICAL_OUTPUT_TOKENS: f64 = 300.0;
const TYPICAL_REQUEST_SECONDS: f64 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Ok,
    Warn,
    Block,
}

#[derive(Clone, Copy, Serialize)]
pub struct Amount {
    requests: f64,
    input_tokens: f64,
    output_tokens: f64,
    /// None where a price is unknown.
    pub usd: Option<f64>,
    seconds: f64,
}

#[derive(Serialize)]
pub struct Estimate {
    pub status: Status,
    pub reason: String,
    /// Of `cost-plan.json`. An approval is bound to it.
    pub digest: String,
    pub max_usd: Option<f64>,
    cells: usize,
    pub expected: Amount,
    pub worst_case: Amount,
    /// `history`, `token_statistics` or `no_model`.
    basis: &'static str,
    historical_runs: Vec<String>,
    #[serde(skip)]
    plan: Value,
}

impl Amount {
    const NOTHING: Amount = Amount {
        requests: 0.0,
        input_tokens: 0.0,
        output_tokens: 0.0,
        usd: Some(0.0),
        seconds: 0.0,
    };

    fn of(
        model: &Evaluator,
        requests: f64,
        [input_tokens, output_tokens]: [f64; 2],
        seconds: f64,
    ) -> Amount {
        let usd = model
            .price
            .map(|price| (input_tokens * price.input + output_tokens * price.output) / 1e6);
        Amount {
            requests,
            input_tokens,
            output_tokens,
            usd,
            seconds,
        }
    }

    fn plus(self, other: Amount, times: f64) -> Amount {
        Amount {
            requests: self.requests + times * other.requests,
            input_tokens: self.input_tokens + times * other.input_tokens,
            output_tokens: self.output_tokens + times * other.output_tokens,
            usd: self
                .usd
                .zip(other.usd)
                .map(|(own, other)| own + times * other),
            seconds: self.seconds + times * other.seconds,
        }
    }

    /// Turns the cells' summed time into the run's, which the rates may stretch.
    fn on_the_clock(self, plan: &Plan) -> Amount {
        let (manifest, model) = (&plan.round.manifest, &plan.round.manifest.evaluator);
        let admitted = self.input_tokens + self.requests * model.max_output_tokens as f64;
        let minutes = [
            model
                .requests_per_minute
                .map(|rate| self.requests / f64::from(rate)),
            model.tokens_per_minute.map(|rate| admitted / rate as f64),
        ];
        let seconds = minutes
            .into_iter()
            .flatten()
            .map(|minutes| minutes * 60.0)
            .fold(self.seconds / manifest.concurrency as f64, f64::max);
        Amount {
            seconds: seconds.ceil(),
            requests: self.requests.round(),
            input_tokens: self.input_tokens.round(),
            output_tokens: self.output_tokens.round(),
            ..self
        }
    }
}

fn typical_cell(model: &Evaluator, row: &Row) -> Amount {
    let fixed = json!([crate::evaluator::system_prompt(model), model.examples])
        .to_string()
        .len();
    let opening =
        SCHEMA_TOKENS + text::tokens_in(fixed + row.issue.len().min(model.max_report_chars)) as f64;
    let (steps, output) = (
        f64::from(model.max_steps.min(TYPICAL_STEPS)),
        TYPICAL_OUTPUT_TOKENS.min(model.max_output_tokens as f64),
    );
    let growth = output + TYPICAL_TOOL_TOKENS.min(model.max_tool_output_chars as f64 / 4.0);
    let tokens = [
        steps * opening + growth * steps * (steps - 1.0) / 2.0,
        steps * output,
    ];
    let share = (model.max_cell_tokens as f64 / (tokens[0] + tokens[1])).min(1.0);
    Amount::of(
        model,
        steps,
        tokens.map(|tokens| tokens * share),
        steps * TYPICAL_REQUEST_SECONDS,
    )
}

/// Every token of the cell's limit is used, and as many of them as can be are output.
fn worst_cell(model: &Evaluator, plan: &Plan) -> Amount {
    let (steps, limit, limits) = (
        f64::from(model.max_steps),
        model.max_cell_tokens as f64,
        &plan.round.manifest.limits,
    );
    let output = (steps * model.max_output_tokens as f64).min(limit);
    let seconds =
        limits.start_timeout_s + steps * (model.request_timeout_s + limits.tool_timeout_s);
    Amount::of(model, steps, [limit - output, output], seconds)
}

/// The expected and the worst amounts of the panel.
fn judging(plan: &Plan) -> [Amount; 2] {
    let manifest = &plan.round.manifest;
    let pairs = manifest
        .judges
        .iter()
        .flat_map(|model| plan.rows.iter().map(move |row| (model, row)));
    pairs.fold([Amount::NOTHING; 2], |[expected, worst], (model, row)| {
        let (input, cap) = (
            judge::input_tokens(model, row, manifest.all_contestants().count()) as f64,
            model.max_output_tokens as f64,
        );
        let typical = Amount::of(
            model,
            1.0,
            [input, cap.min(2.0 * TYPICAL_OUTPUT_TOKENS)],
            TYPICAL_REQUEST_SECONDS,
        );
        let most = Amount::of(model, 1.0, [2.0 * input, cap], model.request_timeout_s);
        [
            expected.plus(typical, 2.0),
            worst.plus(most, 2.0 * judge::TRIES as f64),
        ]
    })
}

fn searching(plan: &Plan, history: &History) -> [Amount; 2] {
    let (manifest, model) = (&plan.round.manifest, &plan.round.manifest.evaluator);
    let driven = manifest
        .all_contestants()
        .filter(|contestant| contestant.predictions.is_none() && model.has_model());
    let pairs = driven.flat_map(|contestant| plan.rows.iter().map(move |row| (contestant, row)));
    pairs.fold(
        [Amount::NOTHING; 2],
        |[expected, worst], (contestant, row)| {
            let billed = history.for_contestant(&contestant.name).map(|all| {
                Amount::NOTHING.plus(
                    Amount::of(
                        model,
                        all.requests,
                        [all.input_tokens, all.output_tokens],
                        all.seconds,
                    ),
                    1.0 / all.cells,
                )
            });
            let (typical, most) = (
                billed.unwrap_or_else(|| typical_cell(model, row)),
                worst_cell(model, plan),
            );
            let most = if typical.usd > most.usd {
                typical
            } else {
                most
            };
            [
                expected.plus(typical, manifest.attempts.into()),
                worst.plus(most, manifest.attempts.into()),
            ]
        },
    )
}

impl Estimate {
    pub fn of(plan: &Plan) -> Estimate {
        let (manifest, is_judging) = (&plan.round.manifest, plan.mode == Mode::Judge);
        let history = if is_judging || !manifest.evaluator.has_model() {
            History::default()
        } else {
            History::of(plan)
        };
        let [expected, worst_case] = if is_judging {
            judging(plan)
        } else {
            searching(plan, &history)
        }
        .map(|amount| amount.on_the_clock(plan));
        let reservation = |model: &&Evaluator| {
            Some(
                model
                    .price?
                    .usd(4 * model.max_cell_tokens, model.max_output_tokens),
            )
        };
        let largest_reservation = plan
            .models()
            .iter()
            .filter_map(reservation)
            .fold(0.0, f64::max);
        let (status, reason) = match (expected.usd.zip(worst_case.usd), manifest.budget.max_usd) {
            (None, _) => (
                Status::Block,
                "the model's price is unknown; set `price = { input = ..., output = ... }`, in USD per million tokens",
            ),
            (Some((expected, _)), Some(cap)) if expected > cap => (
                Status::Block,
                "the expected cost passes the cap; raise `budget.max_usd`, or run fewer rows or attempts",
            ),
            (Some((_, worst)), Some(cap)) if worst > cap => (
                Status::Warn,
                "only the worst case passes the cap; the run would stop there, and can be resumed",
            ),
            (Some((_, worst)), Some(cap)) if worst + largest_reservation > cap => (
                Status::Ok,
                "even the worst case is within the cap, but so narrowly that a long request's reservation may stop the run early",
            ),
            (_, Some(_)) => (Status::Ok, "even the worst case is within the cap"),
            (_, None) => (Status::Ok, "there is no cap; `budget.max_usd` sets one"),
        };
        let basis = match () {
            () if history.for_contestant("").is_some() => "history",
            () if expected.requests > 0.0 => "token_statistics",
            () => "no_model",
        };
        let cost_plan = plan.for_approval();
        let (digest, max_usd, cells) = (
            digest::of_value(&cost_plan),
            manifest.budget.max_usd,
            plan.cells(),
        );
        Estimate {
            status,
            reason: reason.into(),
            digest,
            max_usd,
            cells,
            expected,
            worst_case,
            basis,
            historical_runs: history.runs,
            plan: cost_plan,
        }
    }

    pub fn report(&self) -> String {
        let line = |name: &str, amount: &Amount| {
            let counts = [amount.requests, amount.input_tokens, amount.output_tokens]
                .map(|count| grouped(count as u64));
            [
                &[name.to_string()],
                &counts[..],
                &[
                    dollars(amount.usd),
                    format!("{:.0} min", (amount.seconds / 60.0).ceil()),
                ],
            ]
            .concat()
        };
        let lines = [
            line("expected", &self.expected),
            line("worst case", &self.worst_case),
        ];
        let basis = match self.basis {
            "history" => format!("the tokens billed in {} of this model, at today's price", text::count(self.historical_runs.len(), "earlier live run")),
            "no_model" => "no model is called".into(),
            _ => "token statistics, since no earlier live run of this model was found; a small first run gives a better one".into(),
        };
        format!(
            "{}: {}.\n\n{}\n{} under {}. Basis: {basis}.\nDigest: {}\n",
            text::word(&self.status),
            self.reason,
            Table::new(
                [
                    "",
                    "requests",
                    "input tokens",
                    "output tokens",
                    "cost",
                    "time"
                ],
                lines
            )
            .text(),
            text::count(self.cells, "cell"),
            self.max_usd
                .map_or("no cap".into(), |cap| format!("a cap of ${cap}")),
            self.digest
        )
    }

    pub fn write(&self, plan: &Plan) -> Result<()> {
        let folder = plan.evidence();
        files::write_json(&folder.join("cost-plan.json"), &self.plan)?;
        files::write_json(&folder.join("cost-estimate.json"), self)?;
        files::write(&folder.join("cost-report.txt"), self.report())
    }
}
