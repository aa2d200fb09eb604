//! Records from a Parquet file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::Type;

use super::Table;
use super::record::column_name;
use crate::support::error::{Exit, OrRefuse, is_shortage};

/// The reader's own 1,024 would hold most of a file of long rows.
const ROWS_AT_ONCE: usize = 16;

pub fn read(name: &str, file: File, table: &mut Table<'_>) -> Result<()> {
    // The Parquet reader panics on some damaged files.
    let read = match catch_unwind(AssertUnwindSafe(|| read_rows(name, file, table))) {
        Ok(read) => read,
        Err(_) => Err(anyhow!("its data is inconsistent")),
    };
    if read.as_ref().is_err_and(is_caused_by_shortage) {
        return read
            .map_err(|error| Exit::Incomplete.because(format!("can't read {name}: {error}")));
    }
    read.or_refuse(|| format!("{name} is a damaged Parquet file; get it again"))
}

/// The reader takes a file handle for each page.
fn is_caused_by_shortage(error: &anyhow::Error) -> bool {
    let mut causes = error.chain();
    causes.any(|cause| cause.downcast_ref().is_some_and(is_shortage))
}

fn read_rows(name: &str, file: File, table: &mut Table<'_>) -> Result<()> {
    let reader = SerializedFileReader::new(file)?;
    let schema = reader.metadata().file_metadata().schema();
    let rows = reader.get_row_iter(projection(schema, table.columns)?)?;
    for (index, row) in rows.with_batch_size(ROWS_AT_ONCE).enumerate() {
        table.push(format!("{name}, row {}", index + 1), row?.to_json_value());
    }
    Ok(())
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
