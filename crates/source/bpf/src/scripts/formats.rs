//! Formats, as tracefs would publish them, for the events that only scripts have.

use std::fmt::Write;
use std::mem::offset_of;

use crate::scripts::layout::{FUNCTION_NAME_SIZE, ProbeEvent, TEXT_FORMAT_ID};
use crate::scripts::probe::Fetch;

/// A field's declaration, offset and size, and its conversion in the `print fmt`.
struct Field(String, usize, usize, &'static str);

/// An event's `system:name` and format.
pub struct Described {
    pub name: String,
    pub format: String,
}

fn describe(system: &str, name: &str, id: usize, fields: &[Field]) -> Described {
    let common = [
        Field("unsigned short common_type".into(), 0, 2, ""),
        Field("unsigned char common_flags".into(), 2, 1, ""),
        Field("unsigned char common_preempt_count".into(), 3, 1, ""),
        Field("int common_pid".into(), 4, 4, "%d"),
    ];
    let mut format = format!("name: {name}\nID: {id}\nformat:\n");
    for group in [&common, fields] {
        for Field(declaration, offset, size, conversion) in group {
            let signed = u8::from(conversion.ends_with('d'));
            let _ = writeln!(
                format,
                "\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
            );
        }
        format.push('\n');
    }
    let (mut conversions, mut values) = (Vec::new(), String::new());
    for Field(declaration, .., conversion) in fields {
        let name = declaration.rsplit(' ').next().and_then(|name| name.split('[').next());
        let name = name.unwrap_or_default();
        conversions.push(format!("{name}={conversion}"));
        let _ = match declaration.starts_with("__data_loc") {
            true => write!(values, ", __get_str({name})"),
            false => write!(values, ", REC->{name}"),
        };
    }
    let _ = writeln!(format, "print fmt: \"{}\"{values}", conversions.join(" "));
    Described { name: format!("{system}:{name}"), format }
}

/// What a script writes to `__bpf_stdout__`.
pub fn text() -> Described {
    let text = Field("__data_loc char[] text".into(), 8, 4, "%s");
    describe("script", "__bpf_stdout__", TEXT_FORMAT_ID, &[text])
}

/// The fields of a [`ProbeEvent`] that one probe fills.
#[derive(Clone, Copy, PartialEq)]
pub struct ProbeFields<'a> {
    pub name: &'a str,
    /// What to call the instruction pointer, if there is one.
    pub ip: Option<&'static str>,
    pub has_function: bool,
    /// `None` where they could not be read.
    pub values: Option<&'a [Fetch]>,
}

impl ProbeFields<'_> {
    /// The format; `serial` counts the probes' formats from 0.
    pub fn describe(self, serial: usize) -> Described {
        let mut fields = Vec::new();
        if let Some(name) = self.ip {
            fields.push(Field(format!("void * {name}"), offset_of!(ProbeEvent, ip), 8, "0x%llx"));
        }
        let first_value = offset_of!(ProbeEvent, values);
        for (index, Fetch { name, shape, .. }) in self.values.into_iter().flatten().enumerate() {
            let (ty, conversion) = match (shape.hex, shape.signed) {
                (true, _) => ("void *", "0x%llx"),
                (_, true) => ("s64", "%lld"),
                _ => ("u64", "%llu"),
            };
            fields.push(Field(format!("{ty} {name}"), first_value + 8 * index, 8, conversion));
        }
        if self.values.is_none() {
            fields.push(Field("u64 __arguments_unreadable".into(), first_value, 8, "%llu"));
        }
        if self.has_function {
            let declaration = format!("char __function[{FUNCTION_NAME_SIZE}]");
            let offset = offset_of!(ProbeEvent, function);
            fields.push(Field(declaration, offset, FUNCTION_NAME_SIZE, "%s"));
        }
        describe("perf_bpf_probe", self.name, TEXT_FORMAT_ID.saturating_sub(serial + 1), &fields)
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_tracefmt::{Format, Layout};

    use super::*;

    #[test]
    fn the_formats_parse_and_print() {
        let probe =
            ProbeFields { name: "p", ip: Some("__probe_ip"), has_function: true, values: None };
        for (described, fields) in [(text(), 1), (probe.describe(0), 3)] {
            let format = Format::parse(&described.format, Layout::NATIVE).unwrap();
            assert_eq!(format.fields().len(), fields);
            assert!(format.has_print_format(), "{}", described.format);
        }
    }
}
