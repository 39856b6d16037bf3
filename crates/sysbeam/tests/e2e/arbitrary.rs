//! No record, however senseless, makes a decoder panic, break a line or write invalid JSON.

use std::cell::RefCell;
use std::rc::Rc;

use sysbeam_abi::{Abi, Call, Type};
use sysbeam_decode::{Detail, KeepAll, Pairer, Sink};
use sysbeam_render::{Buffer, JsonSink, PerfOptions, PerfSink, Timestamps};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};

const MEMORY: u64 = 0x10000;
const MEMORY_SIZE: usize = 1024;

/// xorshift, so that every run sees the same records.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() >> 8) as usize % bound
    }

    /// Mostly values that lead somewhere: pointers, small lengths, and those that a switch looks for.
    fn word(&mut self, cases: &[u64]) -> u64 {
        match self.below(10) {
            0..=2 => MEMORY + 8 * self.below(64) as u64,
            3 | 4 if !cases.is_empty() => cases[self.below(cases.len())],
            3..=5 => self.below(200) as u64,
            6 => self.below(40) as u64 | (self.below(40) as u64) << 32,
            7 => [0, u64::MAX, i64::MAX as u64, 1 << 63, u32::MAX.into(), 1 << 31][self.below(6)],
            _ => self.next(),
        }
    }
}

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

fn write_call(records: &mut Vec<u8>, random: &mut Random, abi: Abi, call: &Call, cases: &[u64]) {
    let word = usize::from(abi.word_size());
    let memory = |random: &mut Random| -> Vec<u8> {
        let words = (0..MEMORY_SIZE / word)
            .flat_map(|_| random.word(cases).to_le_bytes().into_iter().take(word));
        words.collect::<Vec<u8>>()[..MEMORY_SIZE - random.below(2) * random.below(MEMORY_SIZE)]
            .to_vec()
    };
    let of_thread = |kind| Header { pid: 1, tid: 1, ..header(kind, 1) };
    let entry = EnterRecord {
        header: of_thread(RECORD_ENTER),
        sequence: 1,
        number: call.number as i32,
        args: std::array::from_fn(|_| random.word(cases)),
        ip: 0,
        sp: random.word(&[]),
        comm: std::array::from_fn(|_| random.next() as u8),
        abi: abi as u8,
        flags: 0,
        reserved: [0; 6],
    };
    let name = [PAYLOAD_FILE, PAYLOAD_SOCKET][random.below(2)];
    RecordBuilder::new(records, &entry)
        .payload(PAYLOAD_MEMORY, 0, MEMORY, &memory(random))
        .payload(name, 0, entry.args[0], &memory(random));
    let exit = ExitRecord {
        header: of_thread(RECORD_EXIT),
        sequence: 1,
        flags: 0,
        result: random.word(&[0, -2_i64 as u64]) as i64,
        off_cpu: 0,
    };
    RecordBuilder::new(records, &exit).payload(PAYLOAD_MEMORY, 0, MEMORY, &memory(random));
}

#[derive(Clone, Default)]
struct Written(Rc<RefCell<Vec<u8>>>);

impl std::io::Write for Written {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn lines(records: &[u8], sink: impl FnOnce(Buffer) -> Box<dyn Sink>) -> String {
    let written = Written::default();
    let mut pairer = Pairer::new(sink(Buffer::new(Box::new(written.clone()))), Box::new(KeepAll));
    pairer.feed(records).unwrap();
    pairer.flush().unwrap();
    String::from_utf8(written.0.take()).unwrap()
}

#[test]
fn every_call_decodes_from_arbitrary_records() {
    let mut random = Random(0x5eed);
    for abi in Abi::ALL {
        for call in abi.table().calls() {
            let cases = switch_cases(call);
            let (mut records, count) = (Vec::new(), 4 + cases.len().min(300));
            (0..count).for_each(|_| write_call(&mut records, &mut random, abi, call, &cases));
            let detail = Detail { verbose: true, ..Detail::with_limit(8) };
            let json = lines(&records, |out| Box::new(JsonSink::new(out, detail)));
            for line in json.lines() {
                serde_json::from_str::<serde_json::Value>(line)
                    .unwrap_or_else(|cause| panic!("{cause}: {line}"));
            }
            let options = PerfOptions {
                detail: Detail::with_limit(8),
                timestamps: Timestamps::Relative,
                color: false,
                uses_print_format: false,
            };
            let text = lines(&records, |out| Box::new(PerfSink::new(out, options)));
            assert_eq!(
                (json.lines().count(), text.lines().count()),
                (count, count),
                "{}",
                call.name
            );
            assert!(
                text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)),
                "{text}"
            );
        }
    }
}
