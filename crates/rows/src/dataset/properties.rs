//! Seeded property tests of the readers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::patch;
use locarena_base::dates;

const DATE_SPELLINGS: &[&str] = &[
    "%F",
    "%Y/%-m/%-d",
    "%d.%m.%Y",
    "%B %-d, %Y",
    "%d %b %Y",
    "%FT10:00:00Z",
];

fn rows_of(name: &str, content: &str) -> anyhow::Result<Vec<locarena_base::record::Row>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(name);
    std::fs::write(&path, content)?;
    super::read_files(&[path])
}

/// A line in a file of rows.
#[derive(Debug, Clone)]
enum Line {
    Row {
        issue: String,
    },
    /// A row that lacks its last bytes.
    Cut {
        lost: usize,
    },
    /// A row with a mark of comment before it.
    Disabled,
    Noise(String),
}

fn any_line() -> impl Strategy<Value = Line> {
    prop_oneof![
        12 => r#"[a-z][a-zé{}\[\]",:#\\\n ]{0,20}[a-z]"#.prop_map(|issue| Line::Row { issue }),
        1 => (1..70usize).prop_map(|lost| Line::Cut { lost }),
        2 => Just(Line::Disabled),
        3 => r#"(id|repo|issue|[\[\]{}",;: é#\\]|1){0,8}"#.prop_map(Line::Noise),
    ]
}

impl Line {
    fn written(&self, id: &str) -> String {
        let row = |issue: &str| {
            let row = json!({"id": id, "repo": "o/n", "base_sha": "abcdef0", "issue": issue, "gold_files": ["a.py"]});
            row.to_string()
        };
        match self {
            Line::Row { issue } => row(issue),
            Line::Cut { lost } => {
                let whole = row("cut");
                whole[..whole.len() - lost].to_string()
            }
            Line::Disabled => format!("# {}", row("disabled")),
            Line::Noise(text) => text.clone(),
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn csv_in_any_dialect_equals_jsonl(
        issue in "[a-zé][a-zé,;|\t\"\n ]{0,30}[a-z]",
        separator in prop::sample::select(&b",;\t|"[..]),
        title in "([A-Z][a-z ]{0,9}\n\n)?",
    ) {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .from_writer(title.into_bytes());
        writer.write_record(["ID", "Repo", "Base SHA", "Issue", "goldFiles"])?;
        writer.write_record(["x", "o/n", "abcdef0", &issue, "['src/a b.py']"])?;
        let csv_text = String::from_utf8(writer.into_inner().unwrap())?;
        let json_line = json!({
            "id": "x",
            "repo": "o/n",
            "base_sha": "ABCDEF0",
            "issue": issue,
            "gold_files": ["./src/a b.py"],
        });

        let from_csv = rows_of("r.csv", &csv_text).unwrap();
        let from_jsonl = rows_of("r.jsonl", &json_line.to_string()).unwrap();
        prop_assert_eq!(from_csv, from_jsonl);
    }

    #[test]
    fn no_text_is_misread_as_a_row(lines in prop::collection::vec(any_line(), 1..7)) {
        let mut content = String::new();
        let mut written = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            let id = format!("row-{at}");
            content += &(line.written(&id) + "\n");
            if let Line::Row { issue } = line {
                written.push((id, issue.clone()));
            }
        }
        let has_cut_row = lines.iter().any(|line| matches!(line, Line::Cut { .. }));
        let has_noise = lines.iter().any(|line| matches!(line, Line::Noise(_)));

        match rows_of("r.jsonl", &content) {
            Ok(rows) => {
                let read: Vec<_> = rows.into_iter().map(|row| (row.id, row.issue)).collect();
                prop_assert_eq!(read, written);
                prop_assert!(!has_cut_row);
            }
            Err(error) => prop_assert!(has_cut_row || has_noise || written.is_empty(), "{error}"),
        }
    }

    #[test]
    fn any_diff_places_its_edits_inside_the_file(
        diff in r"--- a/f\n((@@ -[0-9],[0-9] \+1,[0-9] @@|[-+ ]?[abé]?|diff --git é|--- \x22\\3é\x22)\n){0,12}",
    ) {
        let file = ["a", "b", "", "a"];
        for change in patch::parse(&diff) {
            for edit in change.place(&file).unwrap_or_default() {
                let line = match edit {
                    patch::Edit::Removed { line } => line,
                    patch::Edit::Inserted { after, .. } => after,
                };
                prop_assert!(line <= file.len());
            }
        }
    }

    #[test]
    fn a_removed_line_is_found_wherever_the_hunk_claims_to_be(
        removed in 1..20usize,
        claimed in 1..500usize,
    ) {
        let lines: Vec<String> = (1..=20).map(|line| format!("line {line}")).collect();
        let file: Vec<&str> = lines.iter().map(String::as_str).collect();
        let next = removed + 1;
        let diff = format!("--- a/f\n+++ b/f\n@@ -{claimed},2 +1 @@\n-line {removed}\n line {next}\n");

        let edits = patch::parse(&diff)[0].place(&file);
        prop_assert_eq!(edits, Some(vec![patch::Edit::Removed { line: removed }]));
    }

    #[test]
    fn a_date_reads_back_from_any_spelling(
        days in 0..14_000,
        spelling in prop::sample::select(DATE_SPELLINGS),
    ) {
        let day = jiff::civil::date(1995, 1, 1) + jiff::Span::new().days(days);
        let text = day.strftime(spelling).to_string();
        prop_assert_eq!(dates::parse(&text, None), Ok(day));
    }

    #[test]
    fn a_date_is_refused_with_its_remedy(text in "[0-9é/. :a-z+-]{0,24}") {
        if let Err(cause) = dates::parse(&text, None) {
            prop_assert!(cause.contains("YYYY-MM-DD"));
        }
    }
}
