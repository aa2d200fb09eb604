//! Records from a Parquet file.

mod delta;
mod long_text;
mod shelf;
mod unpack;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use parquet::basic::Compression;
use parquet::bloom_filter::Sbbf;
use parquet::column::page::PageReader;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::record::reader::{RowIter, TreeBuilder};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::record::column_name;
use super::{Table, file_to_unpack_into, no_room_for};
use crate::support::error::{Exit, OrRefuse, is_shortage, require};
use crate::support::locked;
use long_text::{LongTextPages, is_long_text};
use shelf::Shelf;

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
        return Err(no_room_for(name, error));
    }
    // The file is not to blame if its pages had nowhere to go.
    file_to_unpack_into(name)?;
    read.or_refuse(|| format!("{name} is a damaged Parquet file; get it again"))
}

/// The reader takes a file handle for each page, and temporary files for the large ones.
fn is_caused_by_shortage(error: &anyhow::Error) -> bool {
    let mut causes = error.chain();
    causes.any(|cause| cause.downcast_ref().is_some_and(is_shortage))
}

fn read_rows(name: &str, file: File, table: &mut Table<'_>) -> Result<()> {
    let reader = SerializedFileReader::new(file.try_clone()?)?;
    let schema = reader.metadata().file_metadata().schema();
    let wanted = projection(schema, table.columns)?;
    let wanted = Arc::new(SchemaDescriptor::new(Arc::new(wanted)));
    let builder = TreeBuilder::new().with_batch_size(ROWS_AT_ONCE);
    let mut number = 0;
    for at in 0..reader.num_row_groups() {
        let group = RowGroup {
            whole_pages: reader.get_row_group(at)?,
            file: &file,
            shelf: Arc::new(Mutex::new(Shelf::new())),
        };
        let mut columns = group.metadata().columns().iter();
        require!(
            columns.all(|column| column.compression() != Compression::LZO),
            "{name} is compressed with LZO; write it with Snappy, Zstandard, gzip, LZ4 or Brotli"
        );
        for (index, row) in builder.as_iter(wanted.clone(), &group)?.enumerate() {
            let mut fields = row?.to_json_value();
            let mut shelf = locked(&group.shelf);
            shelf.drop_pages_before(index);
            shelf.redeem(&mut fields)?;
            number += 1;
            table.push(format!("{name}, row {number}"), fields);
        }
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

/// The library's row group, but for its columns of long text.
struct RowGroup<'f> {
    whole_pages: Box<dyn RowGroupReader + 'f>,
    file: &'f File,
    shelf: Arc<Mutex<Shelf>>,
}

impl RowGroupReader for RowGroup<'_> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.whole_pages.metadata()
    }

    fn num_columns(&self) -> usize {
        self.whole_pages.num_columns()
    }

    fn get_column_page_reader(&self, at: usize) -> parquet::errors::Result<Box<dyn PageReader>> {
        let column = self.metadata().column(at);
        if !is_long_text(column) {
            return self.whole_pages.get_column_page_reader(at);
        }
        let rows = self.metadata().num_rows() as usize;
        let pages = LongTextPages::new(self.file.try_clone()?, column, rows, self.shelf.clone())?;
        Ok(Box::new(pages))
    }

    fn get_column_bloom_filter(&self, at: usize) -> Option<&Sbbf> {
        self.whole_pages.get_column_bloom_filter(at)
    }

    fn get_row_iter(&self, projection: Option<Type>) -> parquet::errors::Result<RowIter<'_>> {
        self.whole_pages.get_row_iter(projection)
    }
}
