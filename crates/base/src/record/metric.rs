//! The metrics' names and scales. Each scoring version, in `score`, says which it has and how they are measured.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// 0 or 1 in each cell.
    Rate,
    /// From 0 to 1.
    Share,
    /// Lower is better.
    Distance,
    /// Describes an answer, and is neither better nor worse.
    Count,
}

macro_rules! metrics {
    ($($metric:ident = $name:literal, $scale:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Metric {
            $(#[serde(rename = $name)] $metric,)*
        }

        impl Metric {
            pub const ALL: &[Metric] = &[$(Metric::$metric,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Metric::$metric => $name,)*
                }
            }

            pub fn scale(self) -> Scale {
                match self {
                    $(Metric::$metric => Scale::$scale,)*
                }
            }
        }
    };
}

metrics! {
    Objective = "objective", Share;
    AveragePrecision = "average_precision", Share;
    Proximity = "proximity", Share;
    Efficiency = "efficiency", Share;
    FileAccAt1 = "file_acc@1", Rate;
    FileAccAt3 = "file_acc@3", Rate;
    FileAccAt5 = "file_acc@5", Rate;
    FileAccAt10 = "file_acc@10", Rate;
    SymbolAccAt1 = "symbol_acc@1", Rate;
    SymbolAccAt3 = "symbol_acc@3", Rate;
    SymbolAccAt5 = "symbol_acc@5", Rate;
    SymbolAccAt10 = "symbol_acc@10", Rate;
    FileHitAt1 = "file_hit@1", Rate;
    FileHitAt3 = "file_hit@3", Rate;
    FileHitAt5 = "file_hit@5", Rate;
    FileHitAt10 = "file_hit@10", Rate;
    FileRecallAt1 = "file_recall@1", Share;
    FileRecallAt3 = "file_recall@3", Share;
    FileRecallAt5 = "file_recall@5", Share;
    FileRecallAt10 = "file_recall@10", Share;
    Mrr = "mrr", Share;
    NdcgAt10 = "ndcg@10", Share;
    Precision = "precision", Share;
    Recall = "recall", Share;
    F1 = "f1", Share;
    GoldHop = "gold_hop", Distance;
    FilesReturned = "files_returned", Count;
    MissingPaths = "missing_paths", Count;
    SymbolAveragePrecision = "symbol_average_precision", Share;
    LineRecall = "line_recall", Share;
    LinePrecision = "line_precision", Share;
    LineF1 = "line_f1", Share;
    Adoption = "adoption", Rate;
    TokensToGold = "tokens_to_gold", Distance;
}

impl Metric {
    pub fn named(name: &str) -> Option<Metric> {
        Metric::ALL
            .iter()
            .copied()
            .find(|metric| metric.name() == name)
    }

    pub fn is_of_symbols(self) -> bool {
        self.name().starts_with("symbol_")
    }

    /// Whether an objective may give it a weight.
    pub fn is_weighable(self) -> bool {
        match self {
            // Calling a server is no answer, and naming whole files would earn all of `line_recall`.
            Metric::Objective | Metric::Adoption | Metric::LineRecall => false,
            _ => matches!(self.scale(), Scale::Rate | Scale::Share),
        }
    }
}

/// By name. That is the order in which they are stored and summed, so a new metric moves no old one.
impl Ord for Metric {
    fn cmp(&self, other: &Metric) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Metric {
    fn partial_cmp(&self, other: &Metric) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
