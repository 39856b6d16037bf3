//! What is written is read back; what is cut or damaged gives a prefix, a warning or an error.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sysbeam_perfdata::attr::{flag, pmu, sample};
use sysbeam_perfdata::features::{BpfDetails, BpfProgram, Btf, TracingData};
use sysbeam_perfdata::*;
use sysbeam_tracefmt::Layout;

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Sample { event: usize, time: u64, raw: Vec<u8> },
    Comm { time: u64, name: Vec<u8> },
    Carried(Vec<u8>),
}

fn metadata() -> Metadata {
    let mut metadata = Metadata::default();
    for (name, config) in [("demo:first", 7), ("demo:second", 8)] {
        let sample_type = sample::IDENTIFIER | sample::TID | sample::TIME | sample::RAW;
        let attr = Attr {
            pmu: pmu::TRACEPOINT,
            config,
            sample_type,
            flags: flag::SAMPLE_ID_ALL,
            ..Attr::default()
        };
        metadata.add_event(Some(name.into()), attr, vec![config * 10]);
    }
    let formats = vec![("demo".into(), "name: first\nID: 7\n".into())];
    metadata.features.tracing =
        Some(TracingData { layout: Layout::NATIVE, formats, strings: "x".into() });
    metadata.features.hostname = Some("web1".into());
    metadata
}

fn write(items: &[Item], container: Container, level: Option<i32>) -> Vec<u8> {
    let mut writer = Writer::new(Cursor::new(Vec::new()), container, metadata(), level).unwrap();
    let (program, btf) =
        (BpfProgram::remnant(9, *b"tagtagta", b"probe"), Btf { id: 3, data: vec![1; 9] });
    writer
        .add_bpf(vec![program], vec![btf], BpfDetails { boot_time: 5, ..BpfDetails::default() })
        .unwrap();
    for (index, item) in items.iter().enumerate() {
        let at = |time: &u64| Origin { pid: 1, tid: 2, time: *time, cpu: 0 };
        match item {
            Item::Sample { event, time, raw } => writer
                .sample(&Sample { event: *event, origin: at(time), raw, ..Sample::default() }, &[]),
            Item::Comm { time, name } => {
                writer.record(1, at(time), &Body::Comm { pid: 1, tid: 2, name, exec: false })
            }
            Item::Carried(bytes) => writer.carry(bytes),
        }
        .unwrap();
        if index % 3 == 2 {
            let oldest_to_come = items[index + 1..].iter().filter_map(time_of).min();
            writer.complete_until(oldest_to_come.unwrap_or(u64::MAX)).unwrap();
            writer.flush().unwrap();
        }
    }
    writer.finish().unwrap().0.into_inner()
}

fn time_of(item: &Item) -> Option<u64> {
    match item {
        Item::Sample { time, .. } | Item::Comm { time, .. } => Some(*time),
        Item::Carried(_) => None,
    }
}

fn drain(mut reader: Reader) -> Result<(Vec<Item>, Reader), Error> {
    let mut items = Vec::new();
    while let Some(record) = reader.next_record()? {
        let time = record.origin().time;
        items.extend(match record.body()? {
            Body::Sample(sample) => {
                Some(Item::Sample { event: sample.event, time, raw: sample.raw.into() })
            }
            Body::Comm { name, .. } => Some(Item::Comm { time, name: name.into() }),
            _ => record.carried.map(|bytes| Item::Carried(bytes.into())),
        });
    }
    Ok((items, reader))
}

fn read(bytes: &[u8], order: Order) -> Result<(Vec<Item>, Reader), Error> {
    drain(Reader::new(Cursor::new(bytes.to_vec()), order)?)
}

fn items() -> impl Strategy<Value = Vec<Item>> {
    let bytes = |size: usize, seed: u8| (0..size).map(|at| (at as u8).wrapping_mul(seed)).collect();
    let item = prop_oneof![
        6 => (0..2usize, 1..500u64, 0..20usize, any::<u8>())
            .prop_map(move |(event, time, words, seed)| Item::Sample { event, time, raw: bytes(4 + 8 * words, seed) }),
        2 => (1..500u64, 0..16usize).prop_map(|(time, size)| Item::Comm { time, name: vec![b'c'; size] }),
        1 => (prop_oneof![9 => 0..40usize, 1 => 65_400..140_000usize], any::<u8>())
            .prop_map(move |(size, seed)| Item::Carried(bytes(size, seed))),
    ];
    prop::collection::vec(item, 0..40)
}

fn shapes() -> impl Strategy<Value = (Container, Option<i32>)> {
    (prop::sample::select(&[Container::File, Container::Pipe][..]), prop::option::of(Just(1)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read(items in items(), (container, level) in shapes()) {
        let bytes = write(&items, container, level);
        let (found, reader) = drain(Reader::from_stream(Cursor::new(bytes), Order::File)?)?;
        prop_assert_eq!(found, items);
        prop_assert_eq!(reader.warnings(), [""; 0]);
        let (features, events) = (&reader.metadata().features, reader.metadata().events());
        prop_assert_eq!(&features.tracing, &metadata().features.tracing);
        prop_assert_eq!(features.bpf_programs[0].name(None), "probe");
        prop_assert_eq!((features.btfs[0].data.len(), features.bpf_details.as_ref().unwrap().boot_time), (9, 5));
        prop_assert_eq!((&events[1].name[..], events[0].format.is_some()), ("demo:second", true));
    }

    #[test]
    fn rounds_sort_stably(mut items in items(), (container, level) in shapes()) {
        items.retain(|item| time_of(item).is_some());
        let (found, _) = read(&write(&items, container, level), Order::Time)?;
        items.sort_by_key(time_of);
        prop_assert_eq!(found, items);
    }

    #[test]
    fn a_cut_gives_a_prefix(items in items(), (container, level) in shapes(), cut: prop::sample::Index) {
        let bytes = write(&items, container, level);
        let size = 408 + cut.index(bytes.len() - 408);
        let (found, reader) = read(&bytes[..size], Order::File)?;
        prop_assert!(items.starts_with(&found));
        if !found.is_empty() {
            prop_assert_eq!(reader.metadata().features.hostname.as_deref(), Some("web1"));
            prop_assert_eq!(reader.metadata().features.bpf_programs.len(), 1);
        }
        prop_assert!(container == Container::Pipe || reader.warnings()[0].contains("cut short"));
    }

    #[test]
    fn damage_never_panics(
        items in items(),
        (container, level) in shapes(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..12),
    ) {
        let mut bytes = write(&items, container, level);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Err(error) = read(&bytes, Order::Time) {
            prop_assert!(error.to_string().contains("at offset"), "{error}");
        }
    }
}

fn error_of(bytes: &[u8]) -> String {
    read(bytes, Order::Time).err().unwrap().to_string()
}

#[test]
fn foreign_and_damaged_input_is_named_with_its_offset() {
    assert_eq!(error_of(b""), "not a perf.data file: at offset 0, there is no data");
    assert!(error_of(b"\x7fELF\x02\x01\x01\0 and more").contains(r#""\x7fELF\x02"#));
    let good = write(&[], Container::File, None);
    let with = |at: usize, new: &[u8]| [&good[..at], new, &good[at + new.len()..]].concat();
    assert!(
        error_of(&with(32, &(144u64 << 50).to_le_bytes())).starts_with("damaged at offset 24 ")
    );
    assert!(error_of(&with(408 + 6, &[0, 0])).starts_with("damaged at offset 408 "));
    assert!(error_of(&with(408 + 16, &[2])).contains("of version 2"));
}

#[test]
fn unknown_records_and_features_are_skipped_and_counted() {
    let item = [Item::Comm { time: 1, name: b"a".into() }];
    let mut bytes = write(&item, Container::Pipe, None);
    let record = |kind: u8, word: u8| {
        [[kind, 0, 0, 0, 0, 0, 24, 0], [word, 0, 0, 0, 0, 0, 0, 0], [0; 8]].concat()
    };
    bytes.splice(16..16, [record(40, 0), record(200, 0), record(80, 99)].concat());
    let (found, reader) = read(&bytes, Order::Time).unwrap();
    assert_eq!(found, item);
    assert_eq!(
        reader.warnings(),
        ["unknown features skipped: 1", "records of unknown types skipped: 2"]
    );
}

#[test]
fn big_endian_files_of_both_word_sizes_are_read() {
    for bitmap in [1u64 << 3, 1 << 35] {
        let sample_type = sample::IP | sample::TID | sample::TIME;
        let flags = (flag::SAMPLE_ID_ALL | flag::INHERIT).reverse_bits() | 2 << 47;
        let header = [104, 80, 104, 80, 184, 32, 0, 0, bitmap, 0, 0, 0];
        let attr = [1 << 32 | 64, 0, 1000, sample_type, 0, flags, 0, 0, 0, 0];
        let sample = [9 << 32 | 2 << 16 | 32, 0x1234, 7 << 32 | 8, 99];
        let hostname = [232, 8, 4 << 32 | u64::from(u32::from_be_bytes(*b"big\0"))];
        let words = [&header[..], &attr, &sample, &hostname].concat();
        let bytes: Vec<u8> = b"2ELIFREP"
            .iter()
            .copied()
            .chain(words.iter().flat_map(|word| word.to_be_bytes()))
            .collect();

        let mut reader = Reader::new(Cursor::new(bytes), Order::Time).unwrap();
        let metadata = reader.metadata();
        assert_eq!(metadata.features.hostname.as_deref(), Some("big"));
        assert_eq!(metadata.events()[0].name, "cpu-clock");
        assert_eq!(
            metadata.events()[0].attr.flags,
            flag::SAMPLE_ID_ALL | flag::INHERIT | (2 * flag::PRECISE_IP)
        );
        let Body::Sample(sample) = reader.next_record().unwrap().unwrap().body().unwrap() else {
            panic!()
        };
        assert_eq!((sample.ip, sample.mode, sample.period), (0x1234, Mode::User, 1000));
        assert_eq!((sample.origin.pid, sample.origin.tid, sample.origin.time), (7, 8, 99));
    }
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn record_of(kind: Kind, body: &[u8]) -> Vec<u8> {
    [&bytes_of(&[u64::from(kind.0) | (8 + body.len() as u64) << 48]), body].concat()
}

fn pipe_of(records: &[Vec<u8>]) -> Vec<u8> {
    [b"PERFILE2".into(), bytes_of(&[16]), records.concat()].concat()
}

/// A string of up to 7 bytes, after a `u32`.
fn number_and_text(number: u32, text: &[u8; 8]) -> Vec<u8> {
    [&bytes_of(&[u64::from(number) | 8 << 32]), &text[..]].concat()
}

#[test]
fn names_that_come_before_their_events_are_kept() {
    let attr = Attr::default().to_bytes();
    let (first, second) = (number_and_text(0, b"first\0\0\0"), number_and_text(1, b"second\0\0"));
    let names =
        [&bytes_of(&[12, 2 | 128 << 32])[..], &attr, &first, &attr, &second, &bytes_of(&[9])];
    let bytes = pipe_of(&[
        record_of(Kind::FEATURE, &names.concat()),
        record_of(Kind::ATTR, &attr),
        record_of(Kind::ATTR, &[attr.clone(), bytes_of(&[9])].concat()),
    ]);
    let (_, reader) = read(&bytes, Order::Time).unwrap();
    let names: Vec<_> = reader.metadata().events().iter().map(|event| &event.name[..]).collect();
    assert_eq!((names, reader.warnings()), (vec!["first", "second"], vec![]));
}

#[test]
fn feature_32_is_the_schedulers_domains_unless_it_is_the_empty_end_mark_of_older_pipes() {
    let domains_in = |body: &[u8]| {
        let feature = record_of(Kind::FEATURE, &[&bytes_of(&[32]), body].concat());
        let (_, reader) = read(&pipe_of(&[feature]), Order::Time).unwrap();
        assert_eq!(reader.warnings(), [""; 0]);
        reader.metadata().features.scheduler_domains.clone()
    };
    assert_eq!(domains_in(&[]), None);
    let text = |text| number_and_text(0, text)[4..].to_vec();
    let (version_and_most, cpu_and_count) = (17 | 1 << 32, 3 | 1 << 32);
    let body = [
        bytes_of(&[version_and_most, cpu_and_count]),
        number_and_text(0, b"MC\0\0\0\0\0\0"),
        text(b"c\0\0\0\0\0\0\0"),
        text(b"2-3\0\0\0\0\0"),
    ];
    let (cpu, domains) = domains_in(&body.concat()).unwrap().cpus.remove(0);
    assert_eq!((cpu, domains[0].name.as_deref(), &domains[0].list[..]), (3, Some("MC"), "2-3"));
}

#[test]
fn a_finished_file_is_whole_without_events_or_records_and_whatever_follows_it() {
    let header = bytes_of(&[104, 144, 104, 0, 104, 0, 0, 0, 1 << 3, 0, 0, 0, 120, 12]);
    let file = [b"PERFILE2", &header[..], &number_and_text(0, b"web1\0\0\0\0")[4..]].concat();
    for padding in [0, 4, 40] {
        let (_, reader) = read(&[file.clone(), vec![0; padding]].concat(), Order::Time).unwrap();
        assert_eq!(reader.warnings(), [""; 0]);
        assert_eq!(reader.metadata().features.hostname.as_deref(), Some("web1"));
    }
}

#[test]
fn a_file_that_ends_with_perfs_features_is_cut_and_has_sysbeams_from_their_copies() {
    let bytes = write(&[], Container::File, None);
    let own_table = bytes.windows(8).rposition(|it| it == b"SYSBEAM\0").unwrap();
    let (_, reader) = read(&bytes[..own_table], Order::File).unwrap();
    assert!(reader.is_cut() && reader.metadata().features.bpf_details.is_some());
}
