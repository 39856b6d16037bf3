//! Parquet's row groups and its index as bytes, which can be put anywhere in a file.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

/// A file begins and ends with this.
pub const MAGIC: &[u8] = b"PAR1";
const FORMAT_VERSION: i32 = 1;
const CREATOR: &str = concat!("sysbeam version ", env!("CARGO_PKG_VERSION"));

/// A row group that has no place yet.
pub struct Group {
    pub bytes: Vec<u8>,
    /// With the offsets that it would have as a file's first.
    about: Arc<RowGroupMetaData>,
}

impl Group {
    pub fn encode(
        schema: &TypePtr,
        fill: impl FnOnce(&mut SerializedRowGroupWriter<&mut Vec<u8>>) -> Result<()>,
    ) -> Result<Group> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut bytes = Vec::new();
        let mut writer = SerializedFileWriter::new(&mut bytes, schema.clone(), properties.into())?;
        let mut group = writer.next_row_group()?;
        fill(&mut group)?;
        let about = group.close()?;
        writer.flush()?;
        drop(writer);
        Ok(Group { bytes: bytes.split_off(MAGIC.len()), about })
    }

    /// What the index says of it, if it lies at `offset`.
    pub fn at(&self, offset: u64) -> Result<RowGroupMetaData> {
        let shift = offset as i64 - MAGIC.len() as i64;
        let columns = self.about.columns().iter().map(|column| {
            (column.clone().into_builder())
                .set_data_page_offset(column.data_page_offset() + shift)
                .set_dictionary_page_offset(column.dictionary_page_offset().map(|it| it + shift))
                .build()
        });
        RowGroupMetaData::builder(self.about.schema_descr_ptr())
            .set_column_metadata(columns.collect::<Result<_>>()?)
            .set_num_rows(self.about.num_rows())
            .set_total_byte_size(self.about.total_byte_size())
            .set_file_offset(offset as i64)
            .build()
    }
}

/// The end of a file: the index of its groups, that index's length, and the magic.
pub fn footer(schema: &TypePtr, groups: Vec<RowGroupMetaData>) -> Result<Vec<u8>> {
    let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
    let schema = Arc::new(SchemaDescriptor::new(schema.clone()));
    let about = FileMetaData::new(FORMAT_VERSION, rows, Some(CREATOR.into()), None, schema, None);
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(about, groups)).finish()?;
    Ok(bytes)
}
