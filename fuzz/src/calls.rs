//! One call with any registers and memory is one line in every style, and the same in a recording.

use sysbeam_abi::{Abi, Call, REQUESTS, Type};
use sysbeam_decode::{KeepAll, Pairer, Scrubber};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::random::{MEMORY, Random};
use crate::sinks::Style;

const MEMORY_SIZE: usize = 1024;

/// How an input begins. Its rest is in thirds: a descriptor's name, and memory at entry and exit.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    abi: u8,
    is_socket: u8,
    /// How much of the memory is missing.
    cut: u16,
    number: i32,
    args: [u64; 6],
    sp: u64,
    result: i64,
    comm: [u8; COMM_SIZE],
}

/// The entry and exit, or the request and its completion, that an input stands for.
pub fn records_of(input: &[u8]) -> Option<Vec<u8>> {
    let (Head { abi, is_socket, cut, number, args, sp, result, comm }, rest) =
        Head::read_from_prefix(input).ok()?;
    let third = rest.len() / 3;
    let part = |index: usize| &rest[index * third..][..third.saturating_sub(cut.into())];
    let of_thread = |kind| Header { pid: 1, tid: 1, ..header(kind, 1) };
    let abi = Abi::ALL[usize::from(abi) % Abi::ALL.len()] as u8;
    let is_request = REQUESTS.contains(&(number as u32));
    let header = of_thread(if is_request { RECORD_REQUEST } else { RECORD_ENTER });
    let entry = EnterRecord { header, number, args, sp, comm, abi, ..EnterRecord::new_zeroed() };
    let exit = ExitRecord { header: of_thread(RECORD_EXIT), result, ..ExitRecord::new_zeroed() };
    let mut records = Vec::new();
    RecordBuilder::new(&mut records, &entry)
        .payload([PAYLOAD_FILE, PAYLOAD_SOCKET][usize::from(is_socket % 2)], 0, args[0], part(0))
        .payload(PAYLOAD_MEMORY, 0, MEMORY, part(1));
    if is_request {
        let (header, result) = (of_thread(RECORD_COMPLETION), result as i32);
        RecordBuilder::new(&mut records, &CompletionRecord { header, id: 0, result, flags: 0 });
    } else {
        RecordBuilder::new(&mut records, &exit).payload(PAYLOAD_MEMORY, 0, MEMORY, part(2));
    }
    Some(records)
}

pub fn run(input: &[u8]) {
    let Some(records) = records_of(input) else { return };
    let lines_of = |records: &[u8], style: Style| {
        let lines = style.checked_lines(|sink| {
            let mut pairer = Pairer::new(sink, Box::new(KeepAll));
            pairer.feed(records).unwrap();
            pairer.flush().unwrap();
        });
        assert!(lines.len() == 1 || style == Style::FullStrace, "{lines:?} in {style:?}");
        lines
    };
    let [recorded, without_payloads] = [false, true].map(|withholds_payloads| {
        let (mut scrubber, mut out) = (Scrubber::new(withholds_payloads), Vec::new());
        let start = StartRecord { string_limit: 8, ..StartRecord::new_zeroed() };
        let mut first = Vec::new();
        RecordBuilder::new(&mut first, &StartRecord { header: header(RECORD_START, 0), ..start });
        scrubber.scrub(&first, &mut Vec::new()).unwrap();
        scrubber.scrub(&records, &mut out).unwrap();
        out
    });
    for style in [Style::Json, Style::Strace] {
        assert_eq!(lines_of(&recorded, style), lines_of(&records, style));
    }
    lines_of(&records, Style::Perf);
    lines_of(&records, Style::FullStrace);
    lines_of(&without_payloads, Style::Json);
}

/// The values that a call's description looks for.
fn switch_cases(call: &Call) -> Vec<u64> {
    let mut cases = Vec::new();
    for field in &call.arguments.fields {
        field.ty.contains(&mut |ty| {
            if let Type::Switch(switch) = ty {
                cases.extend(switch.cases.iter().map(|case| case.value));
            }
            false
        });
    }
    cases
}

pub fn seed(random: &mut Random, abi: Abi, call: &Call, cases: &[u64], size: usize) -> Vec<u8> {
    let head = Head {
        abi: Abi::ALL.iter().position(|&it| it == abi).unwrap() as u8,
        is_socket: random.below(2) as u8,
        cut: (random.below(2) * random.below(size)) as u16,
        number: call.number as i32,
        args: std::array::from_fn(|_| random.word(cases)),
        sp: random.word(&[]),
        result: random.word(&[0, -2_i64 as u64]) as i64,
        comm: std::array::from_fn(|_| random.below(256) as u8),
    };
    let (mut seed, word) = (head.as_bytes().to_vec(), usize::from(abi.word_size()));
    (0..3 * size / word)
        .for_each(|_| seed.extend_from_slice(&random.word(cases).to_le_bytes()[..word]));
    seed
}

/// Every call of every ABI, and more often where it has many forms.
pub fn seeds() -> Vec<Vec<u8>> {
    let (mut random, mut seeds) = (Random::default(), Vec::new());
    for abi in Abi::ALL {
        for call in abi.table().calls_and_requests() {
            let cases = switch_cases(call);
            let count = 4 + cases.len().min(300);
            seeds.extend((0..count).map(|_| seed(&mut random, abi, call, &cases, MEMORY_SIZE)));
        }
    }
    seeds
}
