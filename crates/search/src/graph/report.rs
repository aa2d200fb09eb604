//! The parts of a bug report's text: what its writer says, and what they only pasted.

use std::borrow::Cow;
use std::sync::LazyLock;

use crate::bm25::Bag;
use crate::terms::{self, Term};
use locarena_base::text::{self, pattern};

/// Past this a report is a pasted log, and the rest adds only time.
const MAX_CHARS: usize = 40_000;

/// Words of grammar, and of any bug report. They are rare in code, so BM25 would take them for clues.
const FILLER: &str = "
    about above after again all also am an and any are as at be because been before being below between both but by
    can could did didn do does doesn doing don down during each few for from further had has have having he her here
    him his how if in into is isn it its just ll me more most my no nor not now of off on once only or other our out
    over own re same she should so some such than that the their them then there these they this those through to too
    under until up ve very was we were what when where which while who whom why will with would you your

    able actual additional alternatives behavior behaviour bug considered context currently describe description
    environment example expected feature fix following get happen hello hi however instead issue know like maybe need
    nice observed please possible problem related reproduce request see seems solution something steps still sure
    thanks think tried try use using version want way work";

/// Without an issue template's instructions, which are the same in every report.
pub fn tidied(text: &str) -> String {
    pattern!(r"(?s)<!--.*?-->")
        .replace_all(text::head(text.trim(), MAX_CHARS), "")
        .into_owned()
}

/// The title and the sentences, without blocks of code, logs and addresses.
pub fn prose(report: &str) -> String {
    let mut prose = String::new();
    let mut is_fenced = false;
    for line in report.lines() {
        if line.trim_start().starts_with("```") && line.matches("```").count() == 1 {
            is_fenced = !is_fenced;
            continue;
        }
        let is_pasted = pattern!(r"^(    |\t|>>>|  File|Traceback)").is_match(line);
        if !is_fenced && !is_pasted {
            prose += &pattern!(r"https?://\S+").replace_all(line, "");
            prose.push('\n');
        }
    }
    prose
}

pub fn is_filler(term: Term) -> bool {
    static TERMS: LazyLock<Bag> = LazyLock::new(|| Bag::of(terms::stemmed(FILLER)));
    TERMS.has(term)
}

fn exception_name() -> &'static regex::Regex {
    pattern!(r"(?-u)\b[A-Z]\w*(?:Error|Exception|Warning)\b")
}

pub fn is_exception(name: &str) -> bool {
    exception_name().is_match(name)
}

pub fn without_exceptions(report: &str) -> Cow<'_, str> {
    exception_name().replace_all(report, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_what_was_not_pasted() {
        let report = "Totals are off\n```py\ncart.add(1)\n```\nSee https://x.org/a or ```this```\n\tindented";
        assert_eq!(prose(report), "Totals are off\nSee  or ```this```\n");
    }
}
