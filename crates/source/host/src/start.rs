//! The record that opens a stream, and the clock of all records.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{env, fs};

use nix::time::{ClockId, clock_gettime};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};

const LARGEST_ZONE_FILE: u64 = 32 * 1024;

fn nanoseconds(clock: ClockId) -> u64 {
    clock_gettime(clock)
        .map_or(0, |time| time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64)
}

/// How far this process's time namespace puts its monotonic clock ahead of the kernel's.
fn namespace_offset() -> Option<i64> {
    let offsets = fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut parts =
        offsets.lines().find_map(|line| line.strip_prefix("monotonic"))?.split_whitespace();
    Some(parts.next()?.parse::<i64>().ok()? * 1_000_000_000 + parts.next()?.parse::<i64>().ok()?)
}

/// A monotonic clock as it reads outside any time namespace.
fn kernels_own(clock: ClockId) -> u64 {
    static OFFSET: std::sync::LazyLock<i64> =
        std::sync::LazyLock::new(|| namespace_offset().unwrap_or(0));
    let offset = *OFFSET;
    nanoseconds(clock).wrapping_sub(offset as u64)
}

/// The time on the clock that BPF programs read.
pub fn now() -> u64 {
    kernels_own(ClockId::CLOCK_MONOTONIC)
}

/// That time and the time of day, both exactly as they were when the kernel last updated them.
pub fn coarse_clocks() -> (u64, u64) {
    loop {
        let time = kernels_own(ClockId::CLOCK_MONOTONIC_COARSE);
        let wall_time = nanoseconds(ClockId::CLOCK_REALTIME_COARSE);
        if time == kernels_own(ClockId::CLOCK_MONOTONIC_COARSE) {
            return (time, wall_time);
        }
    }
}

/// The local time zone as the C library finds it: a zone file, or else the text of `TZ`.
fn time_zone() -> Vec<u8> {
    let setting = env::var_os("TZ").unwrap_or_else(|| "/etc/localtime".into()).into_vec();
    let name = OsString::from_vec(setting.strip_prefix(b":").unwrap_or(&setting).to_vec());
    let path =
        Path::new(&env::var_os("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into())).join(name);
    let is_small_file =
        fs::metadata(&path).is_ok_and(|found| found.is_file() && found.len() <= LARGEST_ZONE_FILE);
    is_small_file
        .then(|| fs::read(path).ok())
        .flatten()
        .filter(|zone| zone.starts_with(b"TZif"))
        .unwrap_or(setting)
}

/// Appends the `Start` record of a trace that begins now. One that `is_narrowed` leaves out calls
/// or threads of its target.
pub fn write_start(
    records: &mut Vec<u8>,
    command_pid: Option<u32>,
    string_limit: u64,
    is_narrowed: bool,
) {
    let (zone, pid) = (time_zone(), command_pid.unwrap_or(0));
    let (time, (updated, wall_time)) = (now(), coarse_clocks());
    let start = StartRecord {
        header: Header { pid, tid: pid, ..header(RECORD_START, time) },
        wall_time: wall_time.wrapping_add(time).wrapping_sub(updated),
        version: STREAM_VERSION as u32,
        string_limit: string_limit.min(u32::MAX.into()) as u32,
    };
    let mut record = RecordBuilder::new(records, &start);
    if let Ok(names) = nix::sys::utsname::uname() {
        for (kind, text) in [(PAYLOAD_HOST, names.nodename()), (PAYLOAD_KERNEL, names.release())] {
            record.payload(kind, 0, 0, text.as_encoded_bytes());
        }
    }
    record.payload(PAYLOAD_SCOPE, 0, is_narrowed.into(), &[]);
    record.payload(PAYLOAD_ARCH, 0, 0, sysbeam_abi::Abi::HOST[0].name().as_bytes()).payload(
        PAYLOAD_TIME_ZONE,
        0,
        0,
        &zone,
    );
}

/// Appends a message for the user.
pub fn write_notice(records: &mut Vec<u8>, text: &str) {
    RecordBuilder::new(records, &header(RECORD_NOTICE, now())).bytes(text.as_bytes());
}
