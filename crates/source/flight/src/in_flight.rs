//! The requests of io_uring that were dropped while in flight. A slow one's completion, the
//! likeliest trigger, comes long after its submission has left the window.

use rustc_hash::FxHashMap;
use sysbeam_stream::Record;

use crate::window::time_of;

/// Requests whose completions were lost are never claimed. The source has far fewer in flight.
const MOST_KEPT: usize = 1 << 16;

/// Their records, by id.
#[derive(Default)]
pub(crate) struct InFlight(FxHashMap<u64, Vec<u8>>);

impl InFlight {
    /// Follows a record that the reader will not get.
    pub fn drop_record(&mut self, record: &Record, bytes: &[u8]) {
        match record {
            Record::Request(request, _) => {
                if self.0.len() >= MOST_KEPT {
                    self.forget_older_half();
                }
                self.0.insert(request.ip, bytes.into());
            }
            Record::Completion(completion) if completion.is_last() => {
                self.0.remove(&completion.record.id);
            }
            _ => {}
        }
    }

    fn forget_older_half(&mut self) {
        let mut times: Vec<u64> = self.0.values().map(|bytes| time_of(bytes)).collect();
        let middle = *times.select_nth_unstable(MOST_KEPT / 2).1;
        self.0.retain(|_, bytes| time_of(bytes) > middle);
    }

    /// Sends them, oldest first. The reader shows each once its completion follows.
    pub fn send(&mut self, out: &mut Vec<u8>) {
        let mut requests: Vec<_> = self.0.drain().map(|(_, bytes)| bytes).collect();
        requests.sort_by_key(|bytes| time_of(bytes));
        out.extend(requests.concat());
    }
}
