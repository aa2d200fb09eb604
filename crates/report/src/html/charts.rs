//! The points of the charts of accuracy against cost.

use serde::Serialize;

use crate::costs::Measure;
use locarena_base::record::Metric;
use locarena_bundle::Bundle;
use locarena_bundle::score::mean;
use locarena_bundle::verdict::student;

#[derive(Serialize)]
pub struct CostChart {
    title: &'static str,
    caption: String,
    unit: &'static str,
    /// Stands before each amount.
    sign: &'static str,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    name: String,
    mean: f64,
    interval: Option<[f64; 2]>,
}

/// The main one comes first. One with nothing to show is left out.
pub fn of(bundle: &Bundle) -> Vec<CostChart> {
    let measures = Measure::all_of(bundle).into_iter();
    measures
        .filter_map(|measure| chart(bundle, measure))
        .collect()
}

fn chart(bundle: &Bundle, measure: Measure) -> Option<CostChart> {
    let mut points = Vec::new();
    let mut unknown = Vec::new();
    for (at, standing) in bundle.findings.standings.iter().enumerate() {
        let amounts = measure.by_row(bundle, at);
        match (standing.mean(Metric::Objective), mean(amounts.clone())) {
            (Some(_), Some(mean)) => points.push(Point {
                name: standing.name.clone(),
                mean,
                interval: student(&amounts, f64::MAX),
            }),
            _ => unknown.push(standing.name.as_str()),
        }
    }
    if points.iter().all(|point| point.mean == 0.0) {
        return None;
    }

    let mut caption = "Higher and further left is better. Bars are 95% intervals.".to_string();
    if measure == Measure::ReplyTokens {
        caption += " No model ran, so the cost is what one would have had to read.";
    }
    if !unknown.is_empty() {
        caption += &format!(" There is no figure for {}.", unknown.join(", "));
    }
    let (title, unit, sign) = match measure {
        Measure::Dollars => ("Accuracy against cost", "dollars an attempt", "$"),
        Measure::ModelTokens => ("Accuracy against cost", "model tokens an attempt", ""),
        Measure::ReplyTokens => ("Accuracy against cost", "tokens in a reply", ""),
        Measure::Seconds => ("Accuracy against time", "seconds, with indexing", ""),
    };
    Some(CostChart {
        title,
        caption,
        unit,
        sign,
        points,
    })
}
