//! Records from a Parquet file.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, anyhow};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::Type;

use super::Table;
use super::record::column_name;
use crate::support::error::OrRefuse;

pub fn read(path: &Path, columns: &[&str]) -> Result<Table> {
    // The Parquet reader panics on some damaged files.
    let table = match std::panic::catch_unwind(|| read_rows(path, columns)) {
        Ok(table) => table,
        Err(_) => Err(anyhow!("its data is inconsistent")),
    };
    table.or_refuse(|| format!("{} is a damaged Parquet file; get it again", path.display()))
}

fn read_rows(path: &Path, columns: &[&str]) -> Result<Table> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let schema = reader.metadata().file_metadata().schema();
    let projection = projection(schema, columns)?;
    let mut table = Table::default();
    for (index, row) in reader.get_row_iter(projection)?.enumerate() {
        let place = format!("{}, row {}", path.display(), index + 1);
        table.push(place, row?.to_json_value(), columns);
    }
    Ok(table)
}

/// The part of `schema` that holds `columns`; none if it has none of them.
fn projection(schema: &Type, columns: &[&str]) -> Result<Option<Type>> {
    let mut fields = schema.get_fields().to_vec();
    fields.retain(|field| columns.contains(&column_name(field.name()).as_str()));
    if fields.is_empty() {
        return Ok(None);
    }
    let group = Type::group_type_builder(schema.name()).with_fields(fields);
    Ok(Some(group.build()?))
}
