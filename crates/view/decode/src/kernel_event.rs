//! Tracepoints, page faults and samples.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, until_nul};
use sysbeam_tracefmt::{Array, Field, Format, Layout, Names, Value};

use crate::{NamedAddress, Stack, Task};

/// What kind of thing an event is.
#[derive(Clone, Debug)]
pub enum EventClass {
    Tracepoint(Format),
    Fault {
        is_major: bool,
    },
    /// A counter's sample.
    Sample,
    /// Of a later version, or with a damaged format. It has no fields.
    Unknown,
}

/// What all the events with one name share.
#[derive(Clone, Debug)]
pub struct EventType {
    /// Such as `sched:sched_switch` or `major-faults`. It may hold control characters.
    pub name: String,
    pub class: EventClass,
}

impl EventType {
    pub fn new(record: &EventTypeRecord, payloads: Payloads) -> EventType {
        let text = |kind| String::from_utf8_lossy(payloads.body_of(kind).unwrap_or_default());
        let layout = Layout { big_endian: false, long_size: 8 };
        let class = match record.class {
            CLASS_TRACEPOINT => Format::parse(&text(PAYLOAD_EVENT_FORMAT), layout)
                .map_or(EventClass::Unknown, EventClass::Tracepoint),
            CLASS_MINOR_FAULT => EventClass::Fault { is_major: false },
            CLASS_MAJOR_FAULT => EventClass::Fault { is_major: true },
            CLASS_COUNTER => EventClass::Sample,
            _ => EventClass::Unknown,
        };
        EventType { name: text(PAYLOAD_EVENT_NAME).into_owned(), class }
    }
}

/// The value of a tracepoint's field.
#[derive(Clone, Copy, Debug)]
pub enum FieldValue<'a> {
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    /// The address of one of the kernel's functions.
    Function(NamedAddress<'a>),
    Bytes {
        bytes: &'a [u8],
        is_cut: bool,
    },
    Array(Array<'a>),
    /// The traced program's memory at this address could not be read.
    Unreadable(u64),
    /// The record is too short for the field.
    Missing,
}

/// One occurrence.
#[derive(Clone, Copy, Debug)]
pub struct KernelEvent<'a> {
    pub task: Task,
    pub time: u64,
    pub cpu: u16,
    pub of_type: &'a EventType,
    record: EventRecord,
    payloads: Payloads<'a>,
}

impl<'a> KernelEvent<'a> {
    pub(crate) fn new(
        of_type: &'a EventType,
        record: &EventRecord,
        payloads: Payloads<'a>,
    ) -> Self {
        let Header { time, cpu, .. } = record.header;
        let task = Task::new(&record.header, record.comm);
        KernelEvent { task, time, cpu, of_type, record: *record, payloads }
    }

    /// A tracepoint's bytes, as its format lays them out.
    pub fn raw(&self) -> &'a [u8] {
        self.payloads.body_of(PAYLOAD_RAW).unwrap_or_default()
    }

    /// A tracepoint's own fields, with at most `limit` bytes of a call's buffer.
    pub fn fields(&self, limit: u64) -> impl Iterator<Item = (&'a str, FieldValue<'a>)> {
        let format = match &self.of_type.class {
            EventClass::Tracepoint(format) => Some(format),
            _ => None,
        };
        format.into_iter().flat_map(move |format| {
            format
                .fields()
                .iter()
                .map(move |field| (field.name(), self.value(format, field, limit)))
        })
    }

    fn value(&self, format: &Format, field: &Field, limit: u64) -> FieldValue<'a> {
        let raw = self.raw();
        if let Some((pointer, length)) = format.user_data_source(field) {
            let number = |field: &Field| field.value(raw).and_then(|it| it.as_u64()).unwrap_or(0);
            return match (field.bytes(raw), length.map(number)) {
                (None, _) => FieldValue::Unreadable(number(pointer)),
                (Some(bytes), Some(length)) => {
                    let bytes = &bytes[..limit.min(bytes.len() as u64) as usize];
                    FieldValue::Bytes { bytes, is_cut: length > bytes.len() as u64 }
                }
                (Some(bytes), None) => {
                    FieldValue::Bytes { bytes: until_nul(bytes), is_cut: !bytes.contains(&0) }
                }
            };
        }
        let whole = |bytes| FieldValue::Bytes { bytes, is_cut: false };
        let function = |address| self.function(address).map(FieldValue::Function);
        match field.value(raw) {
            None => FieldValue::Missing,
            Some(Value::Signed(number)) => FieldValue::Signed(number),
            Some(Value::Unsigned(number)) => {
                function(number).unwrap_or(FieldValue::Unsigned(number))
            }
            Some(Value::Pointer(address)) => (function(address))
                .or_else(|| self.constant(address).map(whole))
                .unwrap_or(FieldValue::Address(address)),
            Some(Value::Text(bytes)) => whole(bytes),
            Some(Value::Array(array)) => FieldValue::Array(array),
        }
    }

    fn function(&self, address: u64) -> Option<NamedAddress<'a>> {
        NamedAddress::all(self.payloads, PAYLOAD_FIELD_PLACE).find(|place| place.address == address)
    }

    fn constant(&self, address: u64) -> Option<&'a [u8]> {
        let is_it = |head: &Payload| head.kind == PAYLOAD_KERNEL_STRING && head.key == address;
        { self.payloads }.find(|(head, _)| is_it(head)).map(|(_, text)| text)
    }

    fn place(&self, kind: u16, address: u64) -> NamedAddress<'a> {
        let nameless = NamedAddress { address, module_offset: address, ..NamedAddress::default() };
        NamedAddress::all(self.payloads, kind).next().unwrap_or(nameless)
    }

    /// The instruction that faulted or was sampled.
    pub fn code(&self) -> NamedAddress<'a> {
        self.place(PAYLOAD_CODE_PLACE, self.record.ip)
    }

    /// Whether that instruction is the kernel's.
    pub fn is_in_kernel(&self) -> bool {
        self.record.ip >> 63 == 1
    }

    /// What a fault touched.
    pub fn data(&self) -> NamedAddress<'a> {
        self.place(PAYLOAD_DATA_PLACE, self.record.address)
    }

    /// Whether that memory is executable, if it is known.
    pub fn data_is_code(&self) -> Option<bool> {
        let flags = self.record.flags;
        (flags & (EVENT_IN_FILE | EVENT_IN_MEMORY) != 0).then_some(flags & EVENT_IN_CODE != 0)
    }

    /// The functions under way, if stacks were asked for.
    pub fn stack(&self) -> Stack<'a> {
        Stack(self.payloads)
    }
}

impl Names for KernelEvent<'_> {
    fn symbol(&self, address: u64) -> Option<(&str, u64)> {
        let place = self.function(address)?;
        Some((str::from_utf8(place.symbol).ok()?, place.symbol_offset))
    }

    fn string(&self, address: u64) -> Option<&str> {
        str::from_utf8(self.constant(address)?).ok()
    }
}
