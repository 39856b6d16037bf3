//! A seeded property test: calls that are built from the descriptions must give strace 7.2's lines.
//!
//! `SYSBEAM_ROUNDS` multiplies its 10,000 calls, `SYSBEAM_SEED` sets the seed, `SYSBEAM_ONLY=ioctl,bpf`
//! picks the calls, and `SYSBEAM_EXAMPLES` is how many lines of each kind of difference it prints.

mod builder;
mod ioctl;
mod memory;
mod numbers;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use sysbeam_abi::{Abi, Call, text_key};

use crate::support::{Guest, NOBODY, Run, command, program, strace7};

const MARK: &str = "syscall_0x3e7(";
const OPTIONS: [&str; 4] = ["-s32", "-v -y", "-Xraw", "-v -Xverbose"];
/// The calls in one run of a tracer.
const BATCH: usize = 2500;
/// How many lines may differ, all of them of the calls in `differences.txt`.
const MOST_PERCENT: usize = 10;
/// The kernel lets these past every seccomp filter.
const UNFILTERED: [&str; 2] = ["uretprobe", "uprobe"];

fn setting(name: &str, usual: u64) -> u64 {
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
fn comparable(line: &str) -> String {
    let mut parts = line.split("<socket:[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + "<socket:[" + part.trim_start_matches(char::is_numeric))
}

/// The call, and the last field before its two lines part.
fn kind_of(ours: &str, theirs: &str) -> String {
    let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
    let before = ours[..same].rsplit_once('=').map_or("", |(before, _)| before);
    let field = before.rsplit(['{', '(', ' ']).next().unwrap_or("");
    format!("{} {field}", ours.split('(').next().unwrap_or(""))
}

#[test]
fn generated_calls_give_straces_lines() {
    let Some(strace) = strace7() else { return };
    let folder = Guest::open_to_all();
    fs::copy(strace, folder.path().join("strace")).unwrap();
    let unlike = include_str!("differences.txt").lines();
    let unlike: Vec<&str> =
        unlike.filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect();
    let (calls, rounds) = (calls(), setting("SYSBEAM_ROUNDS", 1) as usize);
    let (seed, mut made) = (setting("SYSBEAM_SEED", 1), BTreeMap::new());
    let mut kinds: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let (mut next_calls, mut all) = (calls.iter().cycle(), 0);
    for options in OPTIONS.into_iter().cycle().take(rounds * OPTIONS.len()) {
        let mut script = Vec::new();
        for call in next_calls.by_ref().take(BATCH) {
            // A seed for each, so that a change to one description leaves the other calls as they are.
            let count = made.entry(call.name).and_modify(|count| *count += 1).or_insert(0);
            let own = text_key(format!("{seed} {} {count}", call.name).as_bytes());
            builder::build(&mut fastrand::Rng::with_seed(own), call, &mut script);
        }
        fs::write(folder.path().join("script"), script).unwrap();
        let [ours, theirs] = ["./sysbeam strace --backend=ptrace", "./strace"]
            .map(|tracer| lines(tracer, options, folder.path()));
        assert!(ours.len() == BATCH && theirs.len() <= BATCH);
        all += theirs.len();
        for (ours, theirs) in ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs) {
            let both = format!("{options}\n  sysbeam {ours}\n   strace {theirs}");
            kinds.entry(kind_of(ours, theirs)).or_default().push(both);
        }
    }
    for (kind, examples) in &mut kinds {
        examples.sort_by_key(String::len);
        for example in examples.iter().take(setting("SYSBEAM_EXAMPLES", 1) as usize) {
            println!("{kind}: {} times, as with {example}", examples.len());
        }
    }
    let different: usize = kinds.values().map(Vec::len).sum();
    println!("{different} of {all} lines differ");
    assert!(all * 2 > rounds * OPTIONS.len() * BATCH, "strace has missed most calls");
    kinds.retain(|kind, _| !unlike.contains(&kind.split(' ').next().unwrap()));
    assert!(kinds.is_empty(), "these should not differ: {:?}", kinds.keys());
    assert!(different * 100 <= all * MOST_PERCENT || std::env::var_os("SYSBEAM_ONLY").is_some());
}
