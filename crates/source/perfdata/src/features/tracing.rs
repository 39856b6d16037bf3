//! Tracing data: the formats of the recorded tracepoints.

use sysbeam_tracefmt::Layout;

use crate::wire::{Cursor, Wire, text};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// Describes ftrace's ring pages. No recording has any, but perf insists on the description.
const HEADER_PAGE: &str = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;
\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;
\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;
\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;
";

/// The formats of the recorded tracepoints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracingData {
    pub layout: Layout,
    /// Each event's system, and the text of its format.
    pub formats: Vec<(String, String)>,
    /// The text of `printk_formats`: the kernel's constant strings, by address.
    pub strings: String,
}

fn long_text(cursor: &mut Cursor<'_>) -> Option<String> {
    cursor.u64().and_then(|size| cursor.bytes(size)).map(text)
}

fn put_long_text(text: &str, out: &mut Vec<u8>) {
    (text.len() as u64).put(out);
    out.extend(text.as_bytes());
}

impl Wire for TracingData {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        cursor.bytes(MAGIC.len() as u64).filter(|magic| *magic == MAGIC)?;
        let _version = cursor.terminated()?;
        let layout = Layout { big_endian: cursor.u8()? != 0, long_size: cursor.u8()? };
        cursor.big_endian = layout.big_endian;
        let _page_size = cursor.u32()?;
        for name in [&b"header_page"[..], b"header_event"] {
            cursor.terminated().filter(|found| *found == name)?;
            long_text(cursor)?;
        }
        let mut formats = Vec::new();
        let mut read_system = |system: &[u8], cursor: &mut Cursor<'_>| {
            for _ in 0..cursor.u32()? {
                formats.push((text(&system[..system.len().min(255)]), long_text(cursor)?));
            }
            Some(())
        };
        read_system(b"ftrace", cursor)?;
        for _ in 0..cursor.u32()? {
            read_system(cursor.terminated()?, cursor)?;
        }
        let _kallsyms = cursor.sized()?;
        Some(TracingData { layout, formats, strings: text(cursor.sized()?) })
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.extend(MAGIC.iter().chain(b"0.6\0"));
        ((0u8, self.layout.long_size), 4096u32).put(out);
        out.extend(b"header_page\0");
        put_long_text(HEADER_PAGE, out);
        out.extend(b"header_event\0");
        put_long_text("", out);
        let systems = || self.formats.chunk_by(|a, b| a.0 == b.0);
        (0u32, systems().count() as u32).put(out);
        for system in systems() {
            out.extend(system[0].0.as_bytes().iter().chain(&[0]));
            (system.len() as u32).put(out);
            system.iter().for_each(|(_, format)| put_long_text(format, out));
        }
        let (no_kallsyms, no_command_names) = (0u32, "");
        (no_kallsyms, self.strings.len() as u32).put(out);
        out.extend(self.strings.as_bytes());
        put_long_text(no_command_names, out);
    }
}
