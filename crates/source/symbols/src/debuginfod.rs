//! Debug files from the servers in `DEBUGINFOD_URLS`. elfutils' own client fetches them, so its
//! cache and its settings for proxies, time limits and signatures hold.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, mpsc};
use std::{env, io, thread};

use nix::sys::signal::SigSet;

use crate::debug_file::hex;

type Job = (String, Box<dyn FnOnce(PathBuf) + Send>);

static LACKS_CLIENT: AtomicBool = AtomicBool::new(false);

/// Whether servers are named.
pub(crate) fn is_wanted() -> bool {
    env::var_os("DEBUGINFOD_URLS").is_some_and(|urls| !urls.is_empty())
}

/// True once after a fetch has failed for lack of the client.
pub(crate) fn take_lack_of_client() -> bool {
    LACKS_CLIENT.load(Ordering::Relaxed) && LACKS_CLIENT.swap(false, Ordering::Relaxed)
}

/// Where the client keeps a file that it has fetched before.
pub(crate) fn cached(id: &[u8]) -> Option<PathBuf> {
    let folder = |name: &str| env::var_os(name).map(PathBuf::from);
    let caches = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    let cache = folder("DEBUGINFOD_CACHE_PATH").or_else(|| Some(caches?.join("debuginfod_client")));
    Some(cache?.join(hex(id)).join("debuginfo"))
}

fn serve(jobs: mpsc::Receiver<Job>) {
    let _ = SigSet::all().thread_block();
    for (id, then) in jobs {
        let mut client = Command::new("debuginfod-find");
        match client.args(["debuginfo", &id]).stdin(Stdio::null()).output() {
            Ok(answer) if answer.status.success() => {
                then(OsStr::from_bytes(answer.stdout.trim_ascii_end()).into())
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return LACKS_CLIENT.store(true, Ordering::Relaxed);
            }
            _ => {}
        }
    }
}

/// Returns at once. `then` gets the file's path, on another thread, if a server has it.
pub(crate) fn fetch(id: &[u8], then: impl FnOnce(PathBuf) + Send + 'static) {
    static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel();
        let _ = thread::Builder::new().name("sysbeam-fetch".into()).spawn(|| serve(jobs));
        sender
    });
    let _ = JOBS.send((hex(id), Box::new(then)));
}
