//! Every ioctl request, with arguments built from its description and with others that ignore it,
//! must give strace 7.2's line with both sources.
//!
//! The settings are those of the test beside it, but `SYSBEAM_ONLY=VIDIOC,DM_` picks requests.

use std::fs;

use fastrand::Rng;
use sysbeam_abi::{Abi, Call, Int, names, text_key};

use super::memory::{Memory, PAGE, REGISTERS, RESULT, UNMAPPED};
use super::tally::Tally;
use super::{builder, lines, numbers, setting};
use crate::support::{Guest, strace7};

const OPTIONS: [&str; 4] = ["-s32", "-v -y", "-Xraw -s5", "-v -Xverbose"];
/// The buffer holds all the records of a batch, so none is lost however slow the machine is.
const SOURCES: [&str; 2] =
    ["./sysbeam strace --backend=ptrace", "./sysbeam strace --backend=bpf -m 32M"];
/// The drivers of whose arguments strace shows more than bytes.
const DECODED: &[u8] =
    b"\x03\x12\x15!\"$=>EIKLMORTVWXfiopu\x89\x8a\x94\xa4\xaa\xab\xae\xb4\xb7\xfd\xff";
const WORD: Int = Int::unsigned(8);
const HALF: Int = Int::unsigned(4);
const REFUSED: u64 = -libc::EBADF as u64;
const ARGUMENT: u64 = REGISTERS + 16;

/// The known requests, and as families those whose macros have parameters and those of no driver.
fn requests() -> Vec<(u32, &'static str)> {
    let mut all = names::all_ioctl_requests(Abi::HOST[0]).to_vec();
    all.dedup_by_key(|(number, _)| *number);
    let mut rng = Rng::with_seed(setting("SYSBEAM_SEED", 1));
    let mut family = |name, direction: u32, letter: u8, numbers: &[u32], sizes: &[u32]| {
        for number in numbers {
            let size = rng.choice(sizes).unwrap();
            all.push((direction << 30 | size << 16 | u32::from(letter) << 8 | number, name));
        }
    };
    let events: Vec<u32> = (6..11).chain(0x18..0x1c).chain(0x20..0x48).collect();
    for _ in 0..2 {
        family("EVIOCG(size)", 2, b'E', &events, &[0, 4, 8, 12, 20, 24, 28, 96, 300]);
        family("EVIOCSABS(axis)", 1, b'E', &[0xc0, 0xc9, 0xff], &[16, 20, 24, 28]);
        family("PIDFD_GET_INFO(size)", 3, 0xff, &[11], &[8, 64, 72, 80, 96]);
        family("HIDIOC(size)", 2, b'H', &[4, 5, 6, 8, 0x12], &[0, 7, 64]);
    }
    for letter in 0..=u8::MAX {
        family("unknown", u32::from(letter) % 4, letter, &[0xf7], &[0, 3, 40]);
    }
    let only = std::env::var("SYSBEAM_ONLY").unwrap_or_default();
    all.retain(|(_, name)| only.split(',').any(|start| name.starts_with(start)));
    all
}

/// Fills a page with zeros, with a pattern, or with words that could be counts, kinds and pointers.
fn fill_blindly(rng: &mut Rng, memory: &mut Memory, address: u64, size: u64) {
    let kind = rng.u32(..6);
    let others = [(); 2].map(|()| memory.allocate().unwrap());
    for (start, size) in [(address, size), (others[0], 128), (others[1], 128)] {
        for offset in (0..size).step_by(4) {
            if kind > 3 && offset % 8 == 0 && numbers::one_in(rng, 5) {
                memory.decide(start + offset, WORD, others[rng.usize(..2)], u64::MAX);
            }
            let word = match kind {
                0 => 0,
                1 => offset + 1,
                2 => u64::from(u32::MAX),
                _ => [0, rng.u64(..3), rng.u64(..16), 1 << rng.u32(..28)][rng.usize(..4)],
            };
            memory.decide(start + offset, HALF, word, u64::MAX);
        }
    }
}

/// A call as `puppet.c` reads it.
fn build(rng: &mut Rng, ioctl: &'static Call, request: u32) -> Vec<u8> {
    let (mut memory, mut script) = (Memory::new(), Vec::new());
    if numbers::one_in(rng, 4) {
        memory.decide(REGISTERS, WORD, u64::MAX, u64::MAX);
        memory.decide(RESULT, WORD, REFUSED, u64::MAX);
    }
    memory.decide(REGISTERS, WORD, [u64::MAX, u64::MAX, 3, 4][rng.usize(..4)], u64::MAX);
    memory.decide(REGISTERS + 8, WORD, request.into(), u64::MAX);
    if rng.bool() {
        builder::complete(rng, ioctl, memory, &mut script);
        return script;
    }
    let size = match u64::from(request >> 16 & 0x3fff) {
        0 => 320,
        size => size.min(PAGE),
    };
    let argument = match rng.u32(..12) {
        0 => 0,
        1 => UNMAPPED,
        2 => rng.u64(..20),
        way => {
            let address = memory.allocate().unwrap();
            fill_blindly(rng, &mut memory, address, (size + 64).min(PAGE));
            match way {
                3 => memory.move_to_edge(address, size),
                4 => memory.move_to_edge(address, rng.u64(1..=size)),
                _ => address,
            }
        }
    };
    memory.decide(ARGUMENT, WORD, argument, u64::MAX);
    memory.decide(RESULT, WORD, numbers::result(rng), u64::MAX);
    memory.write_call(ioctl.number, &mut script);
    script
}

/// Whether BPF sees the call as it is made: `puppet.c` lets it go on, and writes nothing before that.
fn has_plain_entry(call: &[u8]) -> bool {
    let (result, patches_after) = (&call[56..64], &call[72..80]);
    result == REFUSED.to_le_bytes() && patches_after == [0; 8]
}

#[test]
fn generated_ioctls_give_straces_lines() {
    let Some(strace) = strace7() else { return };
    let folder = Guest::open_to_all();
    fs::copy(strace, folder.path().join("strace")).unwrap();
    let ioctl = Abi::HOST[0].table().calls().find(|call| call.name == "ioctl").unwrap();
    let (requests, seed) = (requests(), setting("SYSBEAM_SEED", 1));
    let tally = Tally::new();
    let batches = setting("SYSBEAM_ROUNDS", 1) as usize * OPTIONS.len();
    for (batch, options) in OPTIONS.into_iter().cycle().take(batches).enumerate() {
        // The other drivers' requests take turns. Each has a seed, so a new one changes no other call.
        let calls: Vec<Vec<u8>> = (requests.iter())
            .filter(|(number, _)| {
                DECODED.contains(&((number >> 8) as u8))
                    || *number as usize % 4 == (batch + batch / 4) % 4
            })
            .map(|&(number, _)| {
                let mut rng =
                    Rng::with_seed(text_key(format!("{seed} {number} {batch}").as_bytes()));
                build(&mut rng, ioctl, number)
            })
            .collect();
        fs::write(folder.path().join("script"), calls.concat()).unwrap();
        let theirs = lines("./strace", options, folder.path());
        assert_eq!(theirs.len(), calls.len(), "strace stopped at {:?}", theirs.last());
        for tracer in SOURCES {
            let ours = lines(tracer, options, folder.path());
            // The next tracer may be another user.
            fs::remove_file(folder.path().join("trace")).unwrap();
            assert_eq!(ours.len(), calls.len(), "{tracer} {options}");
            for ((call, ours), theirs) in calls.iter().zip(&ours).zip(&theirs) {
                if !tracer.contains("bpf") || has_plain_entry(call) {
                    tally.add(options, call, ours, theirs);
                }
            }
        }
    }
    tally.finish();
}
