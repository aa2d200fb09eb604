//! Records from a Parquet file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use parquet::basic::Compression;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::Type;

use super::Table;
use super::record::column_name;
use locarena_base::error::{Exit, OrRefuse, is_shortage, require};

/// The reader's own 1,024 would hold most of a file of long rows.
const ROWS_AT_ONCE: usize = 16;

pub fn read(name: &str, file: File, table: &mut Table<'_>) -> Result<()> {
    // The Parquet reader panics on some damaged files.
    let read = match catch_unwind(AssertUnwindSafe(|| read_rows(name, file, table))) {
        Ok(read) => read,
        Err(_) => Err(anyhow!("its data is inconsistent")),
    };
    let Err(error) = &read else {
        return Ok(());
    };
    if Exit::stated(error).is_some() {
        return read;
    }
    if is_caused_by_shortage(error) {
        return Err(Exit::Incomplete.because(format!("can't read {name}: {error}")));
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
    let metadata = reader.metadata();
    let mut columns = metadata
        .row_groups()
        .iter()
        .flat_map(|group| group.columns());
    require!(
        columns.all(|column| column.compression() != Compression::LZO),
        "{name} is compressed with LZO; write it with Snappy, Zstandard, gzip, LZ4 or Brotli"
    );
    let wanted = projection(metadata.file_metadata().schema(), table.columns)?;
    let rows = reader.get_row_iter(Some(wanted))?;
    for (row, number) in rows.with_batch_size(ROWS_AT_ONCE).zip(1..) {
        table.push(format!("{name}, row {number}"), row?.to_json_value());
    }
    Ok(())
}

/// The part of `schema` that holds `columns`; all of it if it has none of them.
fn projection(schema: &Type, columns: &[&str]) -> Result<Type> {
    let mut fields = schema.get_fields().to_vec();
    fields.retain(|field| columns.contains(&column_name(field.name()).as_str()));
    if fields.is_empty() {
        return Ok(schema.clone());
    }
    let group = Type::group_type_builder(schema.name()).with_fields(fields);
    Ok(group.build()?)
}
