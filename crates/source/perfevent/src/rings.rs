//! One ring for each CPU, shared by any number of events.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{Attr, OpenError, PerfEvent, Record, Ring, Scope, uapi};

/// Rings whose records carry times of `CLOCK_MONOTONIC`, as BPF's do.
#[derive(Debug)]
pub struct Rings(Vec<(u32, Ring)>);

fn on_our_clock(mut attr: Attr) -> Attr {
    attr.set_use_clockid(1);
    attr.clockid = libc::CLOCK_MONOTONIC;
    attr
}

impl Rings {
    /// Rings of `bytes` each, which wake the reader after each `wake_at` bytes. They belong to
    /// the calling thread, which must outlive them.
    pub fn new(cpus: &[u32], bytes: usize, wake_at: u32) -> Result<Self, OpenError> {
        // A ring that belonged to a traced thread would poll as hung up once that had exited.
        let mut owner = on_our_clock(Attr::default());
        owner.type_ = uapi::PERF_TYPE_SOFTWARE;
        owner.config = uapi::PERF_COUNT_SW_DUMMY.into();
        owner.set_disabled(1);
        owner.set_exclude_kernel(1);
        owner.set_watermark(1);
        owner.wakeup_watermark = wake_at;
        let ring = |&cpu| {
            let event = PerfEvent::open(&owner, Scope::Thread(0), Some(cpu))?;
            Ok((cpu, Ring::new(event, bytes).map_err(OpenError::of_mapping)?))
        };
        cpus.iter().map(ring).collect::<Result<_, _>>().map(Self)
    }

    /// Opens an event on each CPU, writing to these rings. What it sees in the moment before
    /// that is dropped, so `attr` should be `disabled`.
    pub fn open(&self, attr: &Attr, scope: Scope<'_>) -> Result<Vec<PerfEvent>, OpenError> {
        let open = |(cpu, ring): &(u32, Ring)| {
            let event = PerfEvent::open(&on_our_clock(*attr), scope, Some(*cpu))?;
            event.set_output(ring)?;
            Ok(event)
        };
        self.0.iter().map(open).collect()
    }

    /// The descriptors that poll as readable when a ring wakes its reader.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(|(_, ring)| ring.as_fd())
    }

    /// Waits for a ring to wake its reader, for a signal, or for the time to pass.
    pub fn wait(&self, milliseconds: u16) -> io::Result<()> {
        let readable = |descriptor| PollFd::new(descriptor, PollFlags::POLLIN);
        let mut descriptors: Vec<_> = self.descriptors().map(readable).collect();
        match poll(&mut descriptors, PollTimeout::from(milliseconds)) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Visits every waiting record: in order for each CPU, one CPU after another.
    pub fn drain(&mut self, mut visit: impl FnMut(Record<'_>)) {
        self.each().for_each(|ring| ring.drain(&mut visit));
    }

    pub(crate) fn each(&mut self) -> impl Iterator<Item = &mut Ring> {
        self.0.iter_mut().map(|(_, ring)| ring)
    }
}
