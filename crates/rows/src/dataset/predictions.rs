//! An outside system's answers, or those in a bundle's `evidence.jsonl`.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::table::{Input, Record, Table};
use locarena_base::error::{refuse, require};
use locarena_base::record::Answer;
use locarena_base::text;
use locarena_config::{Contestant, Round};

const ID: [&str; 2] = ["id", "instance_id"];
const FILES: [&str; 2] = ["files", "found_files"];
const SYMBOLS: [&str; 2] = ["symbols", "found_entities"];
const OTHER_COLUMNS: [&str; 4] = ["spans", "row", "contestant", "attempt"];

/// One line of the file.
struct Prediction {
    id: String,
    /// Of a line with both `id` and `instance_id`, the one that is less likely to name its row.
    other_id: Option<String>,
    /// Whose cell of a bundle it is, and at which attempt.
    cell: Option<(String, u32)>,
    answer: Answer,
}

/// The answers in a contestant's file of `predictions`, by row id.
pub fn read(round: &Round, contestant: &Contestant) -> Result<HashMap<String, Answer>> {
    let Some(path) = &contestant.predictions else {
        return Ok(HashMap::new());
    };
    let path = round.path(path);
    let name = path.display().to_string();
    let columns = [&ID[..], &FILES, &SYMBOLS, &OTHER_COLUMNS].concat();
    let mut all = Vec::new();
    let mut accept = |record: &Record| {
        let prediction = prediction(record)?;
        let key = match &prediction.cell {
            Some((contestant, attempt)) => format!("{} ({contestant}, {attempt})", prediction.id),
            None => prediction.id.clone(),
        };
        all.push(prediction);
        Ok(Some(key))
    };
    let mut table = Table::new(&columns, &mut accept);
    table.read(&Input::open(&path)?)?;
    table.finish()?;
    keep_own_cells(&mut all, contestant, &name)?;
    require!(!all.is_empty(), "{name} holds no predictions");

    let mut answers = by_other_id(&all);
    answers.extend(all.into_iter().map(|each| (each.id, each.answer)));
    Ok(answers)
}

/// An id that several lines have names none of them: a counter starts again where two files were joined.
fn by_other_id(all: &[Prediction]) -> HashMap<String, Answer> {
    let mut answers = HashMap::new();
    let mut seen = HashSet::new();
    for prediction in all {
        let Some(id) = &prediction.other_id else {
            continue;
        };
        if seen.insert(id) {
            answers.insert(id.clone(), prediction.answer.clone());
        } else {
            answers.remove(id);
        }
    }
    answers
}

/// Of a bundle's cells, keeps the first attempts of the one contestant that is meant.
fn keep_own_cells(all: &mut Vec<Prediction>, contestant: &Contestant, file: &str) -> Result<()> {
    let cells = all.iter().filter_map(|each| each.cell.as_ref());
    let names: BTreeSet<String> = cells.map(|(name, _)| name.clone()).collect();
    let names = Vec::from_iter(names);
    let wanted = match (&contestant.predictions_of, &names[..]) {
        (None, []) => return Ok(()),
        (Some(_), []) => refuse!(
            "`predictions_of` works only with a bundle's evidence.jsonl, and {file} is not one; \
             remove `predictions_of`"
        ),
        (Some(name), _) | (None, [name]) => name,
        (None, _) => &contestant.name,
    };
    require!(
        names.contains(wanted),
        "{file} has no answers of `{wanted}`, so set `predictions_of`; {}",
        text::suggest(wanted, &names)
    );
    let first_attempt = Some((wanted.clone(), 1));
    all.retain(|each| each.cell == first_attempt);
    Ok(())
}

/// A line's ids, the likelier first.
fn ids_of(record: &Record) -> Vec<String> {
    let mut ids: Vec<String> = ID.iter().filter_map(|name| record.text(name)).collect();
    let starts_with_counter = ids.first().is_some_and(|id| id.parse::<f64>().is_ok());
    if starts_with_counter {
        ids.reverse();
    }
    ids
}

fn prediction(record: &Record) -> Result<Prediction, Vec<String>> {
    let mut ids = ids_of(record).into_iter();
    let mut cell = None;
    let id = match (ids.next(), record.text("row"), record.text("contestant")) {
        (Some(id), _, _) => id,
        (None, Some(row), Some(contestant)) => {
            let attempt = record.text("attempt").and_then(|text| text.parse().ok());
            cell = Some((contestant, attempt.unwrap_or(1)));
            row
        }
        _ => return Err(missing(ID)),
    };
    let Some(files) = list(record, FILES)? else {
        return Err(missing(FILES));
    };
    let mut symbols = list(record, SYMBOLS)?;
    // A cell has null where its evaluator names no symbols at all.
    if cell.is_some() && record.structure("symbols").is_none() {
        symbols = None;
    }
    let spans = record.spans("spans").map_err(|fault| vec![fault])?;
    Ok(Prediction {
        id,
        other_id: ids.next(),
        cell,
        answer: Answer {
            files,
            symbols,
            spans,
        },
    })
}

/// The list under the first of `names` that is a column. A blank field is an empty list.
fn list(record: &Record, names: [&str; 2]) -> Result<Option<Vec<String>>, Vec<String>> {
    let Some(name) = names.iter().find(|name| record.has_column(name)) else {
        return Ok(None);
    };
    let items = record.list(name).map_err(|fault| vec![fault])?;
    Ok(Some(items.unwrap_or_default()))
}

fn missing([ours, theirs]: [&str; 2]) -> Vec<String> {
    vec![format!("`{ours}` (or `{theirs}`) is missing")]
}
