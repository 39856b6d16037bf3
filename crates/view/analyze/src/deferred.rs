//! Call chains in two parts, as `perf record --call-graph fp,defer` records them: a sample in the
//! kernel has a cookie, and the user's frames follow when the thread leaves the kernel.
//!
//! Such a sample is given out with its second part, as in perf. Only then are the mappings those
//! of the frames, if the call was an exec.

use std::collections::BTreeMap;

use sysbeam_perfdata::{Body, Callchain, Kind, Metadata, Record, Sample};
use sysbeam_text::Result;

use crate::groups::share_of;

/// Beyond this many bytes, samples stop waiting.
const MAX_HELD: usize = 64 << 20;

/// A sample's record, and which share of it is meant.
struct Held {
    misc: u16,
    offset: u64,
    data: Vec<u8>,
    event: usize,
    period: u64,
}

#[derive(Default)]
struct AwaitedFrames {
    held: Vec<Held>,
    /// The cookie and words of its latest user frames, which later samples can still refer to.
    frames: Option<(u64, Vec<u8>)>,
}

#[derive(Default)]
pub(crate) struct Deferred {
    threads: BTreeMap<u32, AwaitedFrames>,
    held_size: usize,
    /// Samples that were given out without their user frames.
    pub incomplete: u64,
}

/// What takes the records.
pub(crate) trait Each: FnMut(&Record<'_>, &Body<'_>) -> Result<()> {}
impl<F: FnMut(&Record<'_>, &Body<'_>) -> Result<()>> Each for F {}

impl Deferred {
    /// Gives out a sample, or holds it until its chain is whole.
    #[inline]
    pub fn sample(
        &mut self,
        record: &Record<'_>,
        sample: &Sample<'_>,
        each: &mut impl Each,
    ) -> Result<()> {
        if sample.cookie.is_none() {
            return each(record, &Body::Sample(*sample));
        }
        let (Record { misc, offset, data, .. }, Sample { event, period, .. }) = (*record, *sample);
        let thread = self.threads.entry(sample.origin.tid).or_default();
        thread.held.push(Held { misc, offset, data: data.into(), event, period });
        self.held_size += size_of::<Held>() + data.len();
        if thread.frames.as_ref().map(|(cookie, _)| *cookie) == sample.cookie {
            self.release(sample.origin.tid, record.metadata, each)?;
        }
        if self.held_size > MAX_HELD { self.finish(record.metadata, each) } else { Ok(()) }
    }

    /// Takes a thread's user frames, and gives out the samples that waited for them.
    pub fn complete(
        &mut self,
        record: &Record<'_>,
        cookie: u64,
        callchain: &Callchain<'_>,
        each: &mut impl Each,
    ) -> Result<()> {
        let (tid, mut words) = (record.origin().tid, Vec::new());
        callchain.append_to(&mut words);
        self.threads.entry(tid).or_default().frames = Some((cookie, words));
        self.release(tid, record.metadata, each)
    }

    /// Gives out the samples of a thread that will not leave the kernel again.
    pub fn end_thread(
        &mut self,
        tid: u32,
        metadata: &Metadata,
        each: &mut impl Each,
    ) -> Result<()> {
        self.release(tid, metadata, each)?;
        self.threads.remove(&tid);
        Ok(())
    }

    /// Gives out all that still waits.
    pub fn finish(&mut self, metadata: &Metadata, each: &mut impl Each) -> Result<()> {
        while let Some((&tid, _)) = self.threads.first_key_value() {
            self.end_thread(tid, metadata, each)?;
        }
        Ok(())
    }

    fn release(&mut self, tid: u32, metadata: &Metadata, each: &mut impl Each) -> Result<()> {
        let Some(thread) = self.threads.get_mut(&tid) else { return Ok(()) };
        for Held { misc, offset, data, event, period } in thread.held.drain(..) {
            self.held_size -= size_of::<Held>() + data.len();
            let record =
                Record { kind: Kind::SAMPLE, misc, data: &data, offset, metadata, carried: None };
            let Body::Sample(sample) = record.body()? else { continue };
            let mut words = Vec::new();
            sample.callchain.append_to(&mut words);
            match &thread.frames {
                Some((cookie, frames)) if sample.cookie == Some(*cookie) => words.extend(frames),
                _ => self.incomplete += 1,
            }
            let callchain = Callchain::new(&words);
            each(&record, &Body::Sample(Sample { callchain, ..share_of(&sample, event, period) }))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_perfdata::attr::{flag, sample};
    use sysbeam_perfdata::{Attr, Mode};

    use super::*;

    const IN_KERNEL: u64 = 0xffff_ffff_8100_0000;

    fn sample(tid: u64, cookie: u64) -> (Kind, Vec<u64>) {
        let chain = [Callchain::KERNEL, IN_KERNEL, Callchain::USER_DEFERRED, cookie];
        (Kind::SAMPLE, [&[tid << 32, 4], &chain[..]].concat())
    }

    fn user_frame(tid: u64, cookie: u64, address: u64) -> (Kind, Vec<u64>) {
        (Kind::CALLCHAIN_DEFERRED, vec![cookie, 1, address, tid << 32])
    }

    /// Each sample's thread and user frames, and how many had none.
    fn merged(records: &[(Kind, Vec<u64>)]) -> (Vec<(u32, Vec<u64>)>, u64) {
        let mut metadata = Metadata::default();
        let sample_type = sample::TID | sample::CALLCHAIN;
        let flags = flag::SAMPLE_ID_ALL | flag::DEFER_CALLCHAIN;
        metadata.add_event(None, Attr { sample_type, flags, ..Attr::default() }, Vec::new());
        let (mut deferred, mut found) = (Deferred::default(), Vec::new());
        let mut each = |_: &Record<'_>, body: &Body<'_>| {
            let Body::Sample(sample) = body else { panic!("{body:?}") };
            let mut frames = sample.callchain.frames(Mode::Unknown);
            assert_eq!(frames.next(), Some((Mode::Kernel, IN_KERNEL)));
            let frames = frames.inspect(|(mode, _)| assert_eq!(*mode, Mode::User));
            found.push((sample.origin.tid, frames.map(|(_, address)| address).collect()));
            Ok(())
        };
        for (kind, words) in records {
            let words = [&[kind.0.into()], &words[..]].concat();
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let record = Record::new(&bytes, 0, &metadata).unwrap();
            match record.body().unwrap() {
                Body::Sample(sample) => deferred.sample(&record, &sample, &mut each),
                Body::DeferredCallchain { cookie, callchain } => {
                    deferred.complete(&record, cookie, &callchain, &mut each)
                }
                other => panic!("{other:?}"),
            }
            .unwrap();
        }
        deferred.finish(&metadata, &mut each).unwrap();
        (found, deferred.incomplete)
    }

    #[test]
    fn samples_get_the_frames_of_their_thread_and_cookie() {
        let records = [
            sample(1, 5),
            sample(2, 5),
            user_frame(2, 5, 0xb),
            user_frame(1, 5, 0xa),
            sample(1, 5),
        ];
        assert_eq!(merged(&records), (vec![(2, vec![0xb]), (1, vec![0xa]), (1, vec![0xa])], 0));
    }

    #[test]
    fn a_cookie_without_frames_is_no_frame_and_is_counted() {
        let records = [sample(1, 5), user_frame(1, 6, 0xa), sample(1, 7)];
        assert_eq!(merged(&records), (vec![(1, vec![]); 2], 2));
    }
}
