//! Puts row groups into a Parquet file so that it can be read whenever the writer is killed.
//!
//! A reader starts from the file's last 8 bytes, which say how far back the index begins. A kill
//! can cut a long write, but neither a truncation nor a write within one page. So nothing that the
//! current index needs is overwritten, and each new index takes over by a truncation.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::TypePtr;

use super::group::{Group, MAGIC, footer};

const TRAILER: u64 = 8;

/// What the store needs of a file.
pub trait Disk {
    fn put(&mut self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn cut(&mut self, length: u64) -> io::Result<()>;
}

impl Disk for File {
    fn put(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn cut(&mut self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }
}

/// The groups that have been written, each with the offset of its end.
#[derive(Default)]
struct Index(Vec<(RowGroupMetaData, u64)>);

/// New groups and the footer after them, laid out for one place in the file.
struct Tail {
    start: u64,
    bytes: Vec<u8>,
    footer_start: u64,
    groups: Vec<(RowGroupMetaData, u64)>,
}

impl Tail {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Index {
    /// Where the first `count` groups end.
    fn end_of(&self, count: usize) -> u64 {
        self.0[..count].last().map_or(MAGIC.len() as u64, |(_, end)| *end)
    }

    /// What makes a file of the first `kept` groups and the `new` ones, if it is put at `start`.
    fn tail(&self, schema: &TypePtr, kept: usize, new: &[Group], start: u64) -> Result<Tail> {
        let (mut bytes, mut groups) = (Vec::new(), Vec::new());
        for group in new {
            let about = group.at(start + bytes.len() as u64)?;
            bytes.extend_from_slice(&group.bytes);
            groups.push((about, start + bytes.len() as u64));
        }
        let footer_start = start + bytes.len() as u64;
        let all = self.0[..kept].iter().chain(&groups).map(|(about, _)| about.clone());
        bytes.extend(footer(schema, all.collect())?);
        Ok(Tail { start, bytes, footer_start, groups })
    }
}

/// A file that is a whole table after every step.
pub struct Store {
    disk: Box<dyn Disk>,
    schema: TypePtr,
    index: Index,
    footer_start: u64,
    length: u64,
}

impl Store {
    /// Makes an empty file a table without rows.
    pub fn new(mut disk: Box<dyn Disk>, schema: TypePtr) -> Result<Store> {
        let bytes = [MAGIC, &footer(&schema, Vec::new())?].concat();
        disk.put(&bytes, 0)?;
        let (footer_start, length) = (MAGIC.len() as u64, bytes.len() as u64);
        Ok(Store { disk, schema, index: Index::default(), footer_start, length })
    }

    pub fn groups(&self) -> usize {
        self.index.0.len()
    }

    /// Replaces all but the first `kept` groups with the `new` ones. On a full disk the file keeps
    /// as many of those as fit.
    pub fn replace(&mut self, kept: usize, new: &[Group]) -> Result<()> {
        let start = self.index.end_of(kept);
        let tail = self.index.tail(&self.schema, kept, new, start)?;
        // The tail's place is in use, so a copy further on serves in the meantime.
        let copy = self.index.tail(&self.schema, kept, new, tail.end().max(self.length))?;
        let written = match self.step_aside(&copy) {
            Ok(()) => self.overwrite(&tail),
            // With no room for two, a brief risk is better than losing the rows for certain.
            Err(_) => self.grow_to(tail.end()).and_then(|()| self.overwrite(&tail)),
        };
        match (written, new) {
            (Ok(()), _) => {
                self.index.0.truncate(kept);
                self.index.0.extend(tail.groups);
                Ok(())
            }
            (Err(cause), [fewer @ .., _]) if !fewer.is_empty() => {
                self.replace(kept, fewer).and(Err(cause.into()))
            }
            (Err(cause), _) => Err(cause.into()),
        }
    }

    /// Makes a tail beyond the file's end the current one.
    fn step_aside(&mut self, copy: &Tail) -> io::Result<()> {
        // Until the cut, the old footer seems to reach this far. Readers stop where it really ends.
        let trailer_start = copy.end().next_multiple_of(TRAILER);
        let reach = u32::try_from(trailer_start - self.footer_start).map_err(io::Error::other)?;
        let trailer = [&reach.to_le_bytes(), MAGIC].concat();
        // A hole would leave the disk to run full later, under the real tail.
        let gap = vec![0; (copy.start - self.length) as usize];
        let written = (self.disk.put(&trailer, trailer_start))
            .and_then(|()| self.disk.put(&gap, self.length))
            .and_then(|()| self.overwrite(copy));
        written.or_else(|cause| self.disk.cut(self.length).and(Err(cause)))
    }

    /// Takes the room up to `length` on the disk, or leaves the file as it is.
    fn grow_to(&mut self, length: u64) -> io::Result<()> {
        let zeros = vec![0; length.saturating_sub(self.length) as usize];
        let written = self.disk.put(&zeros, self.length);
        written.or_else(|cause| self.disk.cut(self.length).and(Err(cause)))
    }

    fn overwrite(&mut self, tail: &Tail) -> io::Result<()> {
        self.disk.put(&tail.bytes, tail.start)?;
        self.disk.cut(tail.end())?;
        (self.footer_start, self.length) = (tail.footer_start, tail.end());
        Ok(())
    }
}

/// A pipe or a device, which can have only one footer.
#[derive(Default)]
pub struct Stream(Index);

impl Stream {
    pub fn add(&mut self, group: &Group, out: &mut Vec<u8>) -> Result<()> {
        let start = self.0.end_of(self.0.0.len());
        self.0.0.push((group.at(start)?, start + group.bytes.len() as u64));
        out.extend_from_slice(&group.bytes);
        Ok(())
    }

    pub fn footer(&mut self, schema: &TypePtr) -> Result<Vec<u8>> {
        footer(schema, self.0.0.drain(..).map(|(about, _)| about).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::io::Write;
    use std::rc::Rc;
    use std::sync::Arc;

    use parquet::data_type::Int64Type;
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;
    use parquet::schema::parser::parse_message_type;

    use super::*;

    /// Keeps every state in which a kill could leave a file with pages of 64 bytes.
    #[derive(Clone)]
    struct History(Rc<RefCell<Vec<Vec<u8>>>>);

    impl History {
        fn change(&self, change: impl FnOnce(&mut Vec<u8>)) {
            let mut file = self.0.borrow().last().cloned().unwrap_or_default();
            change(&mut file);
            self.0.borrow_mut().push(file);
        }
    }

    impl Disk for History {
        fn put(&mut self, mut bytes: &[u8], offset: u64) -> io::Result<()> {
            let mut at = offset as usize;
            while let Some(piece @ [_, ..]) = bytes.split_off(..bytes.len().min(64 - at % 64)) {
                self.change(|file| {
                    file.resize(file.len().max(at + piece.len()), 0);
                    file[at..][..piece.len()].copy_from_slice(piece);
                });
                at += piece.len();
            }
            Ok(())
        }

        fn cut(&mut self, length: u64) -> io::Result<()> {
            self.change(|file| file.resize(length as usize, 0));
            Ok(())
        }
    }

    fn numbers_in(file: &[u8]) -> Vec<i64> {
        let mut copy = tempfile::tempfile().unwrap();
        copy.write_all(file).unwrap();
        let reader = SerializedFileReader::new(copy).unwrap();
        reader.get_row_iter(None).unwrap().map(|row| row.unwrap().get_long(0).unwrap()).collect()
    }

    #[test]
    fn a_kill_at_any_moment_leaves_the_old_rows_or_the_new() {
        let schema = Arc::new(parse_message_type("message m { REQUIRED INT64 n; }").unwrap());
        let group = |numbers: std::ops::Range<i64>| {
            let group = Group::encode(&schema, |group| {
                let mut column = group.next_column()?.unwrap();
                column.typed::<Int64Type>().write_batch(&Vec::from_iter(numbers), None, None)?;
                column.close()
            });
            group.unwrap()
        };
        let history = History(Rc::default());
        let mut store = Store::new(Box::new(history.clone()), schema.clone()).unwrap();
        let mut before = 0;
        for (kept, new, after) in [
            (0, vec![group(0..3)], 3),
            (1, vec![group(3..5)], 5),
            (2, vec![group(5..6)], 6),
            (0, vec![group(0..7)], 7),
            (0, vec![group(0..90), group(90..99)], 99),
            (1, vec![group(90..100)], 100),
        ] {
            let first = history.0.borrow().len();
            store.replace(kept, &new).unwrap();
            let states = history.0.borrow();
            for numbers in states[first..].iter().map(|file| numbers_in(file)) {
                assert!([before, after].iter().any(|&end| numbers == Vec::from_iter(0..end)));
            }
            assert_eq!(numbers_in(states.last().unwrap()).len() as i64, after);
            before = after;
        }
    }
}
