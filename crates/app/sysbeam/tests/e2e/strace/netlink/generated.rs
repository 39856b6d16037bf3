//! A seeded property test: messages that are built from the descriptions must give strace 7.2's lines.
//!
//! `SYSBEAM_ROUNDS` multiplies its 2,400 calls, and `SYSBEAM_SEED` sets the seed.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use libc::*;

use super::builder::Builder;
use crate::strace::generated::tally::Tally;
use crate::strace::generated::{comparable, setting};
use crate::support::{Run, SYSBEAM, command, program, strace7};

const OPTIONS: [&str; 4] = ["-s32", "-v -y", "-Xraw", "-v -Xverbose"];
const BATCH: usize = 600;
/// As in `puppet.c`.
const ARENA: u64 = 0x1000_0000;
const PAGE: usize = 4096;
const FIRST_NETLINK: u64 = 100;

/// A call in a script of `puppet.c`. At times its messages run into an unreadable page.
fn call(rng: &mut Rng, number: c_long, protocols: &[c_int]) -> Vec<u8> {
    let protocol = protocols[rng.usize(..protocols.len())];
    let mut data = Builder::messages(rng, protocol);
    data.truncate(PAGE);
    let length = data.len() as u64;
    if rng.u32(..4) == 0 {
        data.truncate(rng.usize(1..data.len()));
    }
    let address = ARENA + (PAGE - data.len()) as u64;
    let call = [number as u64, FIRST_NETLINK + protocol as u64, address, length, 0, 0, 0];
    let words = call.into_iter().chain([length, 1, 0, address, data.len() as u64]);
    let mut script = Vec::from_iter(words.flat_map(u64::to_le_bytes).chain(data));
    script.resize(script.len().next_multiple_of(8), 0);
    script
}

/// The calls' lines. None reaches the kernel.
fn lines(tracer: &str, options: &str, folder: &Path) -> Vec<String> {
    let puppet = program("puppet");
    let script = format!(
        "ulimit -f 60000; exec {tracer} -a1 -qq -e sendto,recvfrom -o trace {options} {puppet} script 2>errors"
    );
    let ran = command("unshare", &["-n", "sh", "-c", &script]).current_dir(folder).run();
    assert!(ran.status.success(), "{tracer}: {:?}", fs::read_to_string(folder.join("errors")));
    let trace = fs::read_to_string(folder.join("trace")).unwrap();
    let calls =
        trace.lines().filter(|line| line.starts_with("sendto(") || line.starts_with("recvfrom("));
    calls.map(comparable).collect()
}

#[test]
fn generated_messages_give_straces_lines() {
    let Some(strace) = strace7() else { return };
    let folder = tempfile::tempdir().unwrap();
    let mut protocols = [[NETLINK_ROUTE; 10].as_slice(), &[NETLINK_SOCK_DIAG; 5]].concat();
    protocols.extend([NETLINK_GENERIC, NETLINK_NETFILTER, NETLINK_XFRM, NETLINK_AUDIT]);
    let mut rng = Rng::with_seed(setting("SYSBEAM_SEED", 1));
    let tally = Tally::new();
    for options in OPTIONS.repeat(setting("SYSBEAM_ROUNDS", 1) as usize) {
        let mut calls = Vec::new();
        for _ in 0..BATCH {
            // The kernel sends no descriptors in attributes, so only those of a request are named.
            let number =
                if options.contains("-y") || rng.bool() { SYS_sendto } else { SYS_recvfrom };
            calls.push(call(&mut rng, number, &protocols));
        }
        fs::write(folder.path().join("script"), calls.concat()).unwrap();
        let theirs = lines(strace.to_str().unwrap(), options, folder.path());
        for backend in ["bpf", "ptrace"] {
            let ours =
                lines(&format!("{SYSBEAM} strace --backend={backend}"), options, folder.path());
            assert_eq!((ours.len(), theirs.len()), (BATCH, BATCH));
            for ((ours, theirs), call) in ours.iter().zip(&theirs).zip(&calls) {
                tally.add(options, call, ours, theirs);
            }
        }
    }
    tally.finish();
}
