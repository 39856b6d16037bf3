//! Gives a Parquet file whose writing has failed an index of the row groups that are whole.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parquet::errors::Result;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

const MAGIC: &[u8] = b"PAR1";
const FORMAT_VERSION: i32 = 1;

/// The file, and the row groups that were handed to it.
pub struct Salvage {
    file: File,
    groups: Vec<RowGroupMetaData>,
    /// Where each group ends.
    ends: Vec<u64>,
}

impl Salvage {
    pub fn new(file: File) -> Salvage {
        Salvage { file, groups: Vec::new(), ends: Vec::new() }
    }

    pub fn note_group(&mut self, group: &RowGroupMetaData, end: u64) {
        self.groups.push(group.clone());
        self.ends.push(end);
    }

    /// Forgets the groups that had not left a buffer when the writing failed.
    pub fn note_failure(&mut self) {
        let length = self.file.metadata().map_or(0, |status| status.len());
        self.keep(self.ends.partition_point(|&end| end <= length));
    }

    fn keep(&mut self, count: usize) {
        self.groups.truncate(count);
        self.ends.truncate(count);
    }

    fn write_index(&self, schema: TypePtr) -> Result<()> {
        let (start, mut bytes) = self.ends.last().map_or((0, MAGIC.to_vec()), |&end| (end, vec![]));
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let schema = Arc::new(SchemaDescriptor::new(schema));
        let about = FileMetaData::new(FORMAT_VERSION, rows, None, None, schema, None);
        let index = ParquetMetaData::new(about, self.groups.clone());
        ParquetMetaDataWriter::new(&mut bytes, &index).finish()?;
        self.file.write_all_at(&bytes, start)?;
        Ok(self.file.set_len(start + bytes.len() as u64)?)
    }

    /// Where the index has no room, it takes the place of the last groups.
    pub fn finish(mut self, schema: &TypePtr) {
        while self.write_index(schema.clone()).is_err()
            && let Some(fewer) = self.groups.len().checked_sub(1)
        {
            self.keep(fewer);
        }
    }
}
