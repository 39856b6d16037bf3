//! The queue between the drain and the sink: memory first, then an unlinked file.
//!
//! Chunks of whole records move, oldest first, from memory through a writer thread to the
//! file. So the drain never waits for a disk, and a slow sink costs the traced program nothing.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// The most bytes in a chunk.
pub const CHUNK_SIZE: usize = 256 * 1024;
/// A chunk with less room than this is not added to. The largest record fits.
const USEFUL_ROOM: usize = 128 * 1024;
const MOST_MEMORY: u64 = 32 << 20;

/// How much waits for a slow sink, and where.
#[derive(Clone, Debug)]
pub struct SpoolOptions {
    /// Bytes in memory and in the file together.
    pub size: u64,
    pub directory: PathBuf,
}

impl Default for SpoolOptions {
    fn default() -> Self {
        SpoolOptions { size: 2 << 30, directory: "/var/tmp".into() }
    }
}

#[derive(Default)]
struct State {
    /// The place and length of the oldest chunks.
    on_disk: VecDeque<(u64, usize)>,
    /// The writer holds the chunk that comes after those on disk.
    is_writing: bool,
    in_memory: VecDeque<Vec<u8>>,
    spare: Vec<Vec<u8>>,
    free_places: Vec<u64>,
    file_size: u64,
    file: Option<Arc<File>>,
    has_writer: bool,
    /// Why the file cannot be used, until the user has been told.
    trouble: Option<String>,
    is_closed: bool,
}

pub struct Spool {
    state: Mutex<State>,
    readable: Condvar,
    spillable: Condvar,
    most_chunks: usize,
    most_file_size: u64,
    directory: PathBuf,
}

impl Spool {
    pub fn new(options: SpoolOptions) -> Arc<Spool> {
        Arc::new(Spool {
            state: Mutex::default(),
            readable: Condvar::new(),
            spillable: Condvar::new(),
            most_chunks: (options.size.min(MOST_MEMORY) as usize / CHUNK_SIZE).max(1),
            most_file_size: options.size.saturating_sub(MOST_MEMORY),
            directory: options.directory,
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A chunk to add records to and then `push`. None if the spool is full, unless `insists`.
    pub fn open_chunk(&self, insists: bool) -> Option<Vec<u8>> {
        let mut state = self.lock();
        if state.in_memory.back().is_some_and(|last| last.len() + USEFUL_ROOM <= CHUNK_SIZE) {
            return state.in_memory.pop_back();
        }
        (insists || state.in_memory.len() < self.most_chunks)
            .then(|| state.spare.pop().unwrap_or_else(|| Vec::with_capacity(CHUNK_SIZE)))
    }

    pub fn push(self: &Arc<Self>, chunk: Vec<u8>) {
        let mut state = self.lock();
        if chunk.is_empty() {
            return state.spare.push(chunk);
        }
        state.in_memory.push_back(chunk);
        let should_spill = self.should_spill(&state);
        if should_spill && !std::mem::replace(&mut state.has_writer, true) {
            let spool = self.clone();
            if let Err(cause) = std::thread::Builder::new()
                .name("sysbeam-spool".into())
                .spawn(move || spool.spill())
            {
                state.trouble = Some(self.describe(&cause));
            }
        }
        drop(state);
        self.readable.notify_one();
        if should_spill {
            self.spillable.notify_one();
        }
    }

    /// Adds a few records, even if the spool is full.
    pub fn push_all<'a>(self: &Arc<Self>, records: impl IntoIterator<Item = &'a [u8]>) {
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            let Some(mut chunk) = self.open_chunk(true) else { return };
            while let Some(record) = records.next_if(|it| chunk.len() + it.len() <= CHUNK_SIZE) {
                chunk.extend_from_slice(record);
            }
            self.push(chunk);
        }
    }

    /// No more chunks will come.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.readable.notify_one();
        self.spillable.notify_one();
    }

    /// Why the file could not be written, once.
    pub fn take_trouble(&self) -> Option<String> {
        self.lock().trouble.take()
    }

    fn describe(&self, cause: &io::Error) -> String {
        format!(
            "cannot spool to {}: {cause}; events are lost if the output falls further behind (see --spool-dir)",
            self.directory.display()
        )
    }

    fn should_spill(&self, state: &State) -> bool {
        let has_place = !state.free_places.is_empty()
            || state.file_size + CHUNK_SIZE as u64 <= self.most_file_size;
        has_place && state.in_memory.len() > self.most_chunks / 2
    }

    fn write(&self, file: Option<Arc<File>>, chunk: &[u8], place: u64) -> io::Result<Arc<File>> {
        let create = || {
            File::options()
                .read(true)
                .write(true)
                .mode(0o600)
                .custom_flags(libc::O_TMPFILE)
                .open(&self.directory)
        };
        let file = file.map_or_else(|| create().map(Arc::new), Ok)?;
        file.write_all_at(chunk, place).map(|()| file)
    }

    /// The writer thread.
    fn spill(&self) {
        loop {
            let waiting = self
                .spillable
                .wait_while(self.lock(), |state| !state.is_closed && !self.should_spill(state));
            let mut state = waiting.unwrap_or_else(PoisonError::into_inner);
            let Some(mut chunk) = (!state.is_closed).then(|| state.in_memory.pop_front()).flatten()
            else {
                return;
            };
            let place = state.free_places.pop().unwrap_or(state.file_size);
            state.file_size = state.file_size.max(place + CHUNK_SIZE as u64);
            state.is_writing = true;
            let file = state.file.clone();
            drop(state);

            let written = self.write(file, &chunk, place);
            let mut state = self.lock();
            state.is_writing = false;
            self.readable.notify_one();
            match written {
                Ok(file) => {
                    state.file = Some(file);
                    state.on_disk.push_back((place, chunk.len()));
                    chunk.clear();
                    state.spare.push(chunk);
                }
                Err(cause) => {
                    state.in_memory.push_front(chunk);
                    state.trouble = Some(self.describe(&cause));
                    return;
                }
            }
        }
    }

    /// Waits for the next chunk and puts it in `chunk`'s place. False once there are no more.
    pub fn next_chunk(&self, chunk: &mut Vec<u8>) -> io::Result<bool> {
        let must_wait = |state: &mut State| {
            state.on_disk.is_empty()
                && (state.is_writing || state.in_memory.is_empty() && !state.is_closed)
        };
        let mut state = self
            .readable
            .wait_while(self.lock(), must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(((place, length), file)) = state.on_disk.pop_front().zip(state.file.clone()) {
            drop(state);
            chunk.resize(length, 0);
            file.read_exact_at(chunk, place)?;
            self.lock().free_places.push(place);
            self.spillable.notify_one();
            return Ok(true);
        }
        let Some(next) = state.in_memory.pop_front() else { return Ok(false) };
        let mut used = std::mem::replace(chunk, next);
        used.clear();
        state.spare.push(used);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pushes numbered chunks until `count` are in or the spool stays full, then reads them back.
    fn round_trip(spool: &Arc<Spool>, count: u32, is_full: impl Fn() -> bool) -> Vec<u32> {
        let mut pushed = 0_u32;
        while pushed < count {
            match spool.open_chunk(false) {
                Some(mut chunk) => {
                    chunk.extend(pushed.to_le_bytes());
                    chunk.resize(CHUNK_SIZE, 0);
                    spool.push(chunk);
                    pushed += 1;
                }
                None if is_full() => break,
                None => std::thread::yield_now(),
            }
        }
        spool.close();
        let mut chunk = Vec::new();
        let first_word = |chunk: &[u8]| u32::from_le_bytes(chunk[..4].try_into().unwrap());
        std::iter::from_fn(|| spool.next_chunk(&mut chunk).unwrap().then(|| first_word(&chunk)))
            .collect()
    }

    #[test]
    fn what_goes_through_the_file_keeps_its_order() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::new(SpoolOptions { size: 1 << 30, directory: folder.path().into() });
        assert_eq!(round_trip(&spool, 300, || false), (0..300).collect::<Vec<_>>());
        assert!(spool.lock().file_size > 0);
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn without_a_file_nothing_that_was_taken_is_lost() {
        let spool = Spool::new(SpoolOptions { size: 1 << 30, directory: "/nonexistent".into() });
        let numbers = round_trip(&spool, 300, || spool.lock().trouble.is_some());
        assert_eq!(numbers, (0..numbers.len() as u32).collect::<Vec<_>>());
        assert!(numbers.len() >= spool.most_chunks);
        assert!(
            spool.take_trouble().unwrap().starts_with("cannot spool to /nonexistent: No such file")
        );
    }
}
