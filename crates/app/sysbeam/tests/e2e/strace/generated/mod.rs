//! A seeded property test: calls that are built from the descriptions must give strace 7.2's lines.
//!
//! `SYSBEAM_ROUNDS` multiplies its 10,000 calls, `SYSBEAM_SEED` sets the seed, `SYSBEAM_ONLY=ioctl,bpf`
//! picks the calls, and `SYSBEAM_EXAMPLES` is how many lines of each kind of difference it prints.
//! `SYSBEAM_KEEP` names a folder for the calls that differ, each a script for `puppet.c`.

mod builder;
mod excuses;
mod ioctl;
mod memory;
mod numbers;
pub mod tally;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use sysbeam_abi::{Abi, Call, text_key};

use self::tally::Tally;
use crate::support::{Guest, NOBODY, Run, command, program, strace7};

const MARK: &str = "syscall_0x3e7(";
const OPTIONS: [&str; 4] = ["-s32", "-v -y", "-Xraw", "-v -Xverbose"];
/// The calls in one run of a tracer.
const BATCH: usize = 2500;
/// The kernel lets these past every seccomp filter.
const UNFILTERED: [&str; 2] = ["uretprobe", "uprobe"];

pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect(name))
}

/// A call with many cases is listed many times.
fn calls() -> Vec<&'static Call> {
    let only = std::env::var("SYSBEAM_ONLY").ok();
    let is_wanted = |call: &&Call| {
        // Tracers take these for the end of a thread, a signal's handler or an interruption.
        let is_special = call.exits || call.restores_registers || call.name == "restart_syscall";
        !is_special
            && !UNFILTERED.contains(&call.name)
            && only.as_ref().is_none_or(|only| only.split(',').any(|name| name == call.name))
    };
    let weighted = |call: &'static Call| {
        let parts: usize =
            call.arguments.fields.iter().map(|field| builder::parts_of(field.ty, 640)).sum();
        vec![call; parts.div_ceil(16).clamp(1, 40)]
    };
    Abi::HOST[0].table().calls().filter(is_wanted).flat_map(weighted).collect()
}

/// The lines of the script's calls. It runs in a network of its own, and only BPF has privileges.
fn lines(tracer: &str, options: &str, folder: &Path) -> Vec<String> {
    let nobody = if tracer.contains("--backend=bpf") { String::new() } else { NOBODY.join(" ") };
    let puppet = program("puppet");
    let script = format!(
        "ulimit -c 0; ulimit -f 60000; exec unshare -n {nobody} {tracer} -a1 -qq -o trace {options} {puppet} script 2>errors"
    );
    let ran = command("sh", &["-c", &script]).env("TZ", "UTC").current_dir(folder).run();
    let read = |name| String::from_utf8_lossy(&fs::read(folder.join(name)).unwrap()).into_owned();
    let (trace, errors) = (read("trace"), read("errors"));
    // A few calls make strace 7.2 give up or write for ever. The lines before them still count.
    let has_ended = ran.status.success();
    assert!(has_ended || tracer == "./strace", "{tracer}: {}: {errors}", ran.status);
    let trace = if has_ended { &trace } else { &trace[..trace.rfind('\n').unwrap_or(0)] };
    let from_mark = trace.lines().skip_while(|line| !line.starts_with(MARK)).skip(1);
    from_mark.take_while(|line| !line.starts_with(MARK)).map(comparable).collect()
}

/// Sockets differ from run to run.
pub fn comparable(line: &str) -> String {
    let mut parts = line.split("<socket:[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + "<socket:[" + part.trim_start_matches(char::is_numeric))
}

fn compare(calls: &[Vec<u8>], options: &str, folder: &Path, tally: &Tally) {
    let lines = |tracer, calls: &[Vec<u8>]| {
        fs::write(folder.join("script"), calls.concat()).unwrap();
        lines(tracer, options, folder)
    };
    let ours = lines("./sysbeam strace --backend=ptrace", calls);
    assert_eq!(ours.len(), calls.len());
    let mut done = 0;
    while done < calls.len() {
        let theirs = lines("./strace", &calls[done..]);
        for ((ours, theirs), call) in ours[done..].iter().zip(&theirs).zip(&calls[done..]) {
            tally.add(options, call, ours, theirs);
        }
        done += theirs.len() + 1;
    }
}

#[test]
fn generated_calls_give_straces_lines() {
    let Some(strace) = strace7() else { return };
    let (calls, rounds) = (calls(), setting("SYSBEAM_ROUNDS", 1) as usize);
    let (seed, mut made) = (setting("SYSBEAM_SEED", 1), BTreeMap::new());
    // A seed for each, so that a change to one description leaves the other calls as they are.
    let mut seeded = calls.iter().cycle().map(|&call| {
        let count = made.entry(call.name).and_modify(|count| *count += 1).or_insert(0);
        (call, text_key(format!("{seed} {} {count}", call.name).as_bytes()))
    });
    let all_options = OPTIONS.into_iter().cycle().take(rounds * OPTIONS.len());
    let batches = all_options.map(|it| (it, seeded.by_ref().take(BATCH).collect::<Vec<_>>()));
    let (batches, tally) = (Mutex::new(batches), Tally::new());
    let next_batch = || batches.lock().unwrap().next();
    let work = || {
        let folder = Guest::open_to_all();
        folder.add(&strace);
        while let Some((options, batch)) = next_batch() {
            let build = |(call, seed)| {
                let mut script = Vec::new();
                builder::build(&mut fastrand::Rng::with_seed(seed), call, &mut script);
                script
            };
            let scripts: Vec<_> = batch.into_iter().map(build).collect();
            compare(&scripts, options, folder.path(), &tally);
        }
    };
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(rounds);
    std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));

    let (all, compared) = (rounds * OPTIONS.len() * BATCH, tally.finish());
    assert!(compared * 100 > all * 99, "strace has missed many calls");
}
