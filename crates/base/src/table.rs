//! Tables and numbers, as plain text and as Markdown.

use serde::Serialize;

use crate::text::{head, one_line, pattern};

const LINE_WIDTH: usize = 100;
const MAX_CELL_CHARS: usize = 120;
pub const ABSENT: &str = "-";

#[derive(Serialize)]
pub struct Table {
    header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Which columns hold numbers, and stand to the right.
    numeric: Vec<bool>,
}

/// A table with its heading and a line on how to read it.
#[derive(Serialize)]
pub struct Section {
    pub title: String,
    pub note: String,
    pub table: Table,
    /// A page shows it unfolded.
    pub is_brief: bool,
    /// The words of the table that a newcomer wouldn't know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    terms: Vec<Term>,
    /// Where each line of the table is about one of a round's rows, their whole ids.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    row_ids: Vec<String>,
}

#[derive(PartialEq, Serialize)]
pub struct Term {
    pub name: String,
    pub meaning: String,
}

impl Term {
    pub fn new(name: impl Into<String>, meaning: impl Into<String>) -> Term {
        Term {
            name: name.into(),
            meaning: meaning.into(),
        }
    }
}

impl Section {
    pub fn new(title: impl Into<String>, note: impl Into<String>, table: Table) -> Section {
        Section {
            title: title.into(),
            note: note.into(),
            table,
            is_brief: false,
            terms: Vec::new(),
            row_ids: Vec::new(),
        }
    }

    pub fn explaining(mut self, terms: impl IntoIterator<Item = Term>) -> Section {
        self.terms.extend(terms);
        self
    }

    pub fn about_rows(self, row_ids: Vec<String>) -> Section {
        Section { row_ids, ..self }
    }

    pub fn brief(self, is_brief: bool) -> Section {
        Section { is_brief, ..self }
    }

    pub fn text(&self) -> String {
        let mut text =
            wrap(&one_line(&format!("{}. {}", self.title, self.note))) + &self.table.text();
        for term in &self.terms {
            text += &wrap(&one_line(&format!("{}: {}", term.name, term.meaning)));
        }
        text
    }

    pub fn markdown(&self, level: &str) -> String {
        let mut markdown = format!("{level} {}\n\n", escape_markdown(&self.title));
        if !self.note.is_empty() {
            markdown += &escape_markdown(&self.note);
            markdown += "\n\n";
        }
        markdown += &self.table.markdown();
        if !self.terms.is_empty() {
            markdown += "\n";
        }
        for term in &self.terms {
            let name = escape_markdown(&term.name);
            markdown += &format!("- **{name}**: {}\n", escape_markdown(&term.meaning));
        }
        markdown + "\n"
    }
}

impl Table {
    pub fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Table {
        let header: Vec<String> = header
            .into_iter()
            .map(|name| one_line(&name.into()))
            .collect();
        let rows: Vec<Vec<String>> = rows.into_iter().map(|row| shortened(&row)).collect();
        let numeric = (0..header.len())
            .map(|column| column > 0 && holds_numbers(&rows, column))
            .collect();
        Table {
            header,
            rows,
            numeric,
        }
    }

    pub fn text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.set_header(&self.header).add_rows(&self.rows);
        for (column, is_numeric) in table.column_iter_mut().zip(&self.numeric) {
            column.set_padding((0, 2));
            if *is_numeric {
                column.set_cell_alignment(comfy_table::CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    pub fn markdown(&self) -> String {
        let mut markdown = markdown_row(&self.header);
        markdown += "|";
        for is_numeric in &self.numeric {
            markdown += if *is_numeric { "--:|" } else { "---|" };
        }
        markdown += "\n";
        for row in &self.rows {
            markdown += &markdown_row(row);
        }
        markdown
    }
}

fn shortened(cells: &[String]) -> Vec<String> {
    cells
        .iter()
        .map(|cell| one_line(head(cell, MAX_CELL_CHARS)))
        .collect()
}

fn holds_numbers(rows: &[Vec<String>], column: usize) -> bool {
    let mut cells = rows.iter().filter_map(|row| row.get(column));
    cells.all(|cell| {
        cell == ABSENT || cell == "unknown" || pattern!(r"^[<$+=-]*[0-9]").is_match(cell)
    })
}

fn markdown_row(cells: &[String]) -> String {
    let escaped: Vec<String> = cells.iter().map(|cell| escape_markdown(cell)).collect();
    format!("| {} |\n", escaped.join(" | "))
}

/// Text that Markdown shows as it is, and that GitHub turns into no link, mention or formula.
pub fn escape_markdown(text: &str) -> String {
    let text = one_line(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let text = pattern!(r"[\\`*\[\]|~#$]|\b_+|_+\b").replace_all(&text, with_backslashes);
    // A word joiner shows as nothing, and breaks what would be linked.
    pattern!(r"(?i)(@|:/|\bwww)([a-z/.])")
        .replace_all(&text, "$1\u{2060}$2")
        .into_owned()
}

fn with_backslashes(markup: &regex::Captures<'_>) -> String {
    markup[0]
        .chars()
        .flat_map(|character| ['\\', character])
        .collect()
}

pub fn wrap(text: &str) -> String {
    let options = textwrap::Options::new(LINE_WIDTH)
        .subsequent_indent("  ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

pub fn decimal(value: Option<f64>) -> String {
    value.map_or(ABSENT.into(), |value| format!("{value:.3}"))
}

pub fn signed(value: f64) -> String {
    format!("{:+.3}", value + 0.0)
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(ABSENT.into(), |share| {
        format!("{}%", (share * 1000.0).round() / 10.0)
    })
}

/// A numerator over its denominator. Averaged attempts can leave the first with a fraction.
pub fn out_of(sum: f64, rows: usize) -> String {
    if rows == 0 {
        ABSENT.into()
    } else {
        format!("{}/{rows}", (sum * 10.0).round() / 10.0)
    }
}

pub fn dollars(usd: Option<f64>) -> String {
    match usd {
        None => "unknown".into(),
        Some(usd) if usd > 0.0 && usd < 0.1 => format!("${usd:.4}"),
        Some(usd) => format!("${usd:.2}"),
    }
}

/// To two figures, for an amount that is only roughly known. One under ten gets `decimals`.
pub fn rounded(amount: f64, decimals: usize) -> String {
    if amount < 9.95 {
        return format!("{amount:.decimals$}");
    }
    let unit = 10f64.powi(amount.round().log10() as i32 - 1);
    grouped(((amount / unit).round() * unit) as u64)
}

pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_keep_their_column() {
        let rows = [
            vec!["搜索".into(), "1".into()],
            vec!["ab".into(), "22".into()],
        ];
        assert_eq!(
            Table::new(["name", "n"], rows).text(),
            "name   n\n搜索   1\nab    22\n"
        );
    }

    #[test]
    fn markdown_stays_text() {
        assert_eq!(escape_markdown("file_acc@1"), "file_acc@1");
        assert_eq!(
            escape_markdown("<b>_a_|[x](y)\n@me"),
            "&lt;b&gt;\\_a\\_\\|\\[x\\](y) @\u{2060}me"
        );
    }
}
