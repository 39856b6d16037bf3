//! The thread that tells the kernel of a followed container's next id, before that one starts.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use nix::sys::eventfd::EventFd;
use sysbeam_bpf::ServiceLists;
use sysbeam_host::start::write_notice;
use sysbeam_text::{Error, Failing};

use super::{DRAIN_NICENESS, try_setting_niceness};

/// Has the thread's records.
pub struct ServiceWatch(Receiver<Vec<u8>>);

impl ServiceWatch {
    pub fn start(mut lists: ServiceLists, stop: Arc<EventFd>) -> Result<ServiceWatch, Error> {
        let (sender, receiver) = channel();
        let watch = move || {
            try_setting_niceness(DRAIN_NICENESS);
            let mut send = |record: &[u8]| _ = sender.send(record.to_vec());
            while lists.wait(stop.as_fd()) {
                if let Err(cause) = lists.update(true, &mut send) {
                    let mut notice = Vec::new();
                    write_notice(&mut notice, &format!("new containers are not followed: {cause}"));
                    return send(&notice);
                }
            }
        };
        let thread = thread::Builder::new().name("sysbeam-follow".into()).spawn(watch);
        thread.map(|_| ServiceWatch(receiver)).failing_to("start a thread")
    }

    /// Puts the records ahead of a batch, any of whose own may need them.
    pub fn add_to(&self, batch: &mut Vec<u8>) {
        super::put_ahead(batch, self.0.try_iter().flatten());
    }
}
