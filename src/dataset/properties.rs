//! Seeded property tests of the readers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{patch, shape, table};
use crate::support::dates;

fn rows_of(file: &str, content: &str) -> anyhow::Result<Vec<crate::record::Row>> {
    shape::rows(table::parse(file, content, &shape::COLUMNS)?)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn csv_in_any_dialect_equals_jsonl(issue in "[a-zé][a-zé,;|\t\"\n ]{0,30}[a-z]", separator in prop::sample::select(&b",;\t|"[..]), title in "([A-Z][a-z ]{0,9}\n\n)?") {
        let fields = ["x", "o/n", "abcdef0", &issue, "['src/a b.py']"];
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(title.into_bytes());
        writer.write_record(["ID", "Repo", "Base SHA", "Issue", "goldFiles"])?;
        writer.write_record(fields)?;
        let line = json!({"id": "x", "repo": "o/n", "base_sha": "ABCDEF0", "issue": issue, "gold_files": ["./src/a b.py"]});
        let saved = String::from_utf8(writer.into_inner().unwrap())?;
        prop_assert_eq!(rows_of("r.csv", &saved).unwrap(), rows_of("r.jsonl", &line.to_string()).unwrap());
    }

    #[test]
    fn no_text_is_misread_as_a_row(content in r#"(id|repo|issue|[\[\]{}",;:\n é#\\]|1){0,40}"#) {
        prop_assert!(rows_of("r.jsonl", &content).ok().is_none_or(|rows| rows.is_empty()));
    }

    #[test]
    fn any_diff_places_its_edits_inside_the_file(diff in r"--- a/f\n((@@ -[0-9],[0-9] \+1,[0-9] @@|[-+ ]?[abé]?|diff --git é|--- \x22\\3é\x22)\n){0,12}") {
        for edit in patch::parse(&diff).iter().filter_map(|change| change.place(&["a", "b", "", "a"])).flatten() {
            let (patch::Edit::Removed { line } | patch::Edit::Inserted { after: line, .. }) = edit;
            prop_assert!(line <= 4);
        }
    }

    #[test]
    fn a_removed_line_is_found_wherever_the_hunk_claims_to_be(removed in 1..20usize, claimed in 1..500usize) {
        let file: Vec<String> = (1..=20).map(|line| format!("line {line}")).collect();
        let diff = format!("--- a/f\n+++ b/f\n@@ -{claimed},2 +1 @@\n-line {removed}\n line {}\n", removed + 1);
        let edits = patch::parse(&diff)[0].place(&file.iter().map(String::as_str).collect::<Vec<_>>());
        prop_assert_eq!(edits, Some(vec![patch::Edit::Removed { line: removed }]));
    }

    #[test]
    fn a_date_reads_back_from_any_spelling(days in 0..14_000, spelling in prop::sample::select(&["%F", "%Y/%-m/%-d", "%d.%m.%Y", "%B %-d, %Y", "%d %b %Y", "%FT10:00:00Z"][..])) {
        let day = jiff::civil::date(1995, 1, 1) + jiff::Span::new().days(days);
        prop_assert_eq!(dates::parse(&day.strftime(spelling).to_string(), None), Ok(day));
    }

    #[test]
    fn a_date_is_refused_with_its_remedy(text in "[0-9é/. :a-z+-]{0,24}") {
        prop_assert!(dates::parse(&text, None).err().is_none_or(|cause| cause.contains("YYYY-MM-DD")));
    }
}
