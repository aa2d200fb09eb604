//! The one table of the short report.

use super::costs::{self, Measure};
use locarena_base::record::Metric;
use locarena_base::table::{ABSENT, Table, decimal};
use locarena_bundle::Bundle;
use locarena_bundle::score::mean;

/// A column that nobody has a figure for is left out.
pub fn table(bundle: &Bundle) -> Table {
    let standings = &bundle.findings.standings;
    let mut header = Vec::new();
    let mut rows = vec![Vec::new(); standings.len()];
    let mut add = |title: &'static str, text_of: &dyn Fn(usize) -> Option<String>| {
        let texts = Vec::from_iter((0..standings.len()).map(text_of));
        if texts.iter().any(Option::is_some) {
            header.push(title);
            for (row, text) in rows.iter_mut().zip(texts) {
                row.push(text.unwrap_or(ABSENT.into()));
            }
        }
    };
    add("contestant", &|at| Some(standings[at].name.clone()));
    add("score", &|at| {
        Some(decimal(standings[at].mean(Metric::Objective)))
    });
    for (title, metric) in [
        ("files", Metric::AveragePrecision),
        ("symbols", Metric::SymbolAveragePrecision),
        ("lines", Metric::LineF1),
    ] {
        add(title, &|at| {
            standings[at].mean(metric).map(|mean| format!("{mean:.2}"))
        });
    }
    let measure = Measure::all_of(bundle)[0];
    add(measure.heading(), &|at| {
        mean(measure.by_row(bundle, at)).map(|amount| measure.figure(amount))
    });
    add("steps", &|at| {
        bundle.per_task(at).steps.map(|steps| format!("{steps:.1}"))
    });
    add("seconds", &|at| {
        bundle
            .per_task(at)
            .seconds
            .map(|seconds| format!("{seconds:.1}"))
    });
    add("spent most on", &|at| costs::largest_part(bundle, at));
    Table::new(header, rows)
}
