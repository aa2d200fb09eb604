//! Scoring version 2's metrics: those of version 1, with finer ones, and with constructors as their class.

use std::sync::LazyLock;

use super::v1::{self, Ranking};
use crate::record::{Cell, Metric, Miss, Placed, Span};
use crate::support::paths;

const ADDED: &[Metric] = &[
    Metric::SymbolAveragePrecision,
    Metric::LineRecall,
    Metric::LinePrecision,
    Metric::LineF1,
    Metric::Adoption,
    Metric::TokensToGold,
];

pub static METRICS: LazyLock<Vec<Metric>> = LazyLock::new(|| [v1::METRICS, ADDED].concat());

pub const MISSES: &[Miss] = &[
    Miss::NeverShown,
    Miss::PassedOver,
    Miss::CutShort,
    Miss::Unknown,
    Miss::NotAsked,
];

pub fn measure(metric: Metric, cell: &Cell, unused_tokens: Option<f64>) -> Option<f64> {
    let placed = &cell.placed;
    match metric {
        Metric::SymbolAccAt1 => of_symbols(placed, |symbols| symbols.accuracy(1)),
        Metric::SymbolAccAt3 => of_symbols(placed, |symbols| symbols.accuracy(3)),
        Metric::SymbolAccAt5 => of_symbols(placed, |symbols| symbols.accuracy(5)),
        Metric::SymbolAccAt10 => of_symbols(placed, |symbols| symbols.accuracy(10)),
        Metric::SymbolAveragePrecision => of_symbols(placed, |symbols| symbols.average_precision()),
        Metric::LineRecall => Lines::of(placed).map(|lines| lines.shared / lines.gold),
        Metric::LinePrecision => Lines::of(placed).map(|lines| lines.shared / lines.named.max(1.0)),
        Metric::LineF1 => {
            Lines::of(placed).map(|lines| 2.0 * lines.shared / (lines.named + lines.gold))
        }
        Metric::Adoption => cell.own_calls.map(|calls| f64::from(calls > 0)),
        Metric::TokensToGold => cell.tokens_to_gold.map(|tokens| tokens as f64),
        _ => v1::measure(metric, placed, unused_tokens),
    }
}

/// A miss is the server's only if the server was asked.
pub fn miss(cell: &Cell, gold: usize) -> Miss {
    let was_asked = !cell.has_model || cell.own_calls.is_some_and(|calls| calls > 0);
    match v1::miss(cell, gold) {
        Miss::NeverShown if !was_asked => Miss::NotAsked,
        other => other,
    }
}

fn of_symbols(placed: &Placed, measure: fn(Ranking<'_>) -> f64) -> Option<f64> {
    let answer = with_classes_for_constructors(placed.symbols.as_ref()?);
    let gold = with_classes_for_constructors(placed.gold_symbols.as_ref()?);
    Ranking::of_symbols(&answer, &gold).map(measure)
}

/// A class and its constructor are one symbol, at the rank of whichever comes first.
fn with_classes_for_constructors(symbols: &[String]) -> Vec<String> {
    let mut distinct = Vec::new();
    for symbol in symbols {
        let symbol = class_constructed_by(symbol).unwrap_or_else(|| symbol.clone());
        if !distinct.contains(&symbol) {
            distinct.push(symbol);
        }
    }
    distinct
}

/// `path:Class`, if `symbol` is a constructor by its language's rule or custom.
fn class_constructed_by(symbol: &str) -> Option<String> {
    let (path, name) = symbol.rsplit_once(':')?;
    let extension = paths::extension(path);
    let Some((class, member)) = name.rsplit_once('.') else {
        let made = name.strip_prefix("New")?;
        let is_go_constructor = extension == "go" && made.starts_with(char::is_uppercase);
        return is_go_constructor.then(|| format!("{path}:{made}"));
    };
    let own_name = class.rsplit('.').next().unwrap_or(class);
    let constructors: &[&str] = match extension {
        "py" | "pyi" | "pyx" => &["__init__", "__new__"],
        "kt" | "kts" | "swift" => &[own_name, "constructor", "init", "<init>"],
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => &["constructor"],
        "rs" => &["new"],
        "rb" => &["initialize"],
        "php" => &["__construct"],
        "go" => &[],
        _ => &[own_name, "constructor", "<init>"],
    };
    constructors
        .contains(&member)
        .then(|| format!("{path}:{class}"))
}

/// Counts of lines: in the answer, in the fix, and in both.
struct Lines {
    named: f64,
    gold: f64,
    shared: f64,
}

impl Lines {
    fn of(placed: &Placed) -> Option<Lines> {
        let named = Span::merged(placed.spans.clone()?);
        let gold = Span::merged(placed.gold_spans.clone()?);
        let overlaps = named
            .iter()
            .flat_map(|span| gold.iter().map(|other| span.overlap(other)));
        let lines = Lines {
            named: named.iter().map(Span::lines).sum::<u64>() as f64,
            gold: gold.iter().map(Span::lines).sum::<u64>() as f64,
            shared: overlaps.sum::<u64>() as f64,
        };
        (lines.gold > 0.0).then_some(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constructor_is_its_class_in_every_language() {
        for (constructor, class) in [
            ("a.py:Outer.Cart.__init__", "a.py:Outer.Cart"),
            ("A.java:Cart.Cart", "A.java:Cart"),
            ("A.java:Cart.<init>", "A.java:Cart"),
            ("A.kt:Cart.constructor", "A.kt:Cart"),
            ("A.kt:Cart.init", "A.kt:Cart"),
            ("a.ts:Cart.constructor", "a.ts:Cart"),
            ("a.rs:Cart.new", "a.rs:Cart"),
            ("a.go:NewCart", "a.go:Cart"),
            ("a.rb:Cart.initialize", "a.rb:Cart"),
            ("a.php:Cart.__construct", "a.php:Cart"),
            ("a.cs:Cart.Cart", "a.cs:Cart"),
        ] {
            assert_eq!(class_constructed_by(constructor).as_deref(), Some(class));
        }
        for method in [
            "a.py:Cart.new",
            "A.java:Cart.init",
            "a.py:NewCart",
            "a.go:Newline",
            "a.py:__init__",
        ] {
            assert_eq!(class_constructed_by(method), None, "{method}");
        }
    }
}
