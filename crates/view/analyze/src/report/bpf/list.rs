//! `report --bpf`.

use std::io::{self, Write};

use serde_json::{Value, json};
use sysbeam_perfdata::Features;
use sysbeam_perfdata::features::{Attachment, BpfMap, BpfProgram, ProgramDetails};
use sysbeam_text::Result;

use super::names::{map_type, program_type};
use crate::text::{Escaped, NANOS, hex, joined, utc};

struct Entry<'a> {
    program: &'a BpfProgram,
    name: String,
    /// These three only where sysbeam recorded.
    boot_time: Option<u64>,
    details: Option<&'a ProgramDetails>,
    maps: Vec<&'a BpfMap>,
}

pub(crate) fn list(features: &Features, json: bool, out: &mut dyn Write) -> Result<()> {
    let saved = features.bpf_details.as_ref();
    let entries = features.bpf_programs.iter().map(|program| Entry {
        program,
        name: program.name(features.btf_of(program)),
        boot_time: saved.map(|saved| saved.boot_time),
        details: saved.and_then(|saved| saved.programs.iter().find(|it| it.id == program.id())),
        maps: program
            .map_ids()
            .filter_map(|id| saved?.maps.iter().find(|map| map.id == id))
            .collect(),
    });
    if json {
        return Ok(writeln!(out, "{}", entries.map(|entry| entry.json()).collect::<Value>())?);
    }
    if features.bpf_programs.is_empty() {
        _ = writeln!(
            io::stderr(),
            "sysbeam: the recording has no BPF programs; `sysbeam record -a` saves all"
        );
    }
    Ok({ entries }.try_for_each(|entry| entry.print(out))?)
}

impl Entry<'_> {
    /// It was unloaded before the recorder could ask about it.
    fn is_remnant(&self) -> bool {
        self.program.kind() == 0
    }

    fn unload_time(&self) -> Option<u64> {
        self.details.map(|details| details.unload_time).filter(|time| *time != 0)
    }

    fn attachments(&self) -> &[Attachment] {
        self.details.map_or(&[], |details| &details.attachments)
    }

    fn date(&self, since_boot: u64) -> String {
        match self.boot_time {
            Some(boot) => format!("{}+0000", utc(boot.saturating_add(since_boot))),
            None => format!("boot+{}.{:03}s", since_boot / NANOS, since_boot % NANOS / 1_000_000),
        }
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let program = self.program;
        let when = |shown: bool, text: String| if shown { text } else { String::new() };
        let name = when(!self.name.is_empty(), format!("name {}  ", Escaped(&self.name)));
        write!(
            out,
            "{}: {}  {name}tag {}",
            program.id(),
            program_type(program),
            hex(&program.tag())
        )?;
        let (time, count, misses) =
            (program.run_time(), program.run_count(), program.recursion_misses());
        let runs = when(time > 0 || count > 0, format!(" run_time_ns {time} run_cnt {count}"));
        let misses = when(misses > 0, format!(" recursion_misses {misses}"));
        writeln!(out, "{}{runs}{misses}", when(program.is_gpl(), "  gpl".into()))?;
        if self.is_remnant() {
            writeln!(out, "\tgone before it could be saved")?;
        } else {
            writeln!(out, "\tloaded_at {}  uid {}", self.date(program.load_time()), program.uid())?;
            let jited = match program.jited_size() {
                0 => "not jited".into(),
                size => format!("jited {size}B"),
            };
            let memlock =
                self.details.map(|it| format!("  memlock {}B", it.memlock)).unwrap_or_default();
            let ids = joined(program.map_ids(), ",");
            let ids = match program.map_count() {
                count @ 1.. if ids.is_empty() => format!("  maps {count}"),
                _ => when(!ids.is_empty(), format!("  map_ids {ids}")),
            };
            writeln!(out, "\txlated {}B  {jited}{memlock}{ids}", program.translated_size())?;
        }
        if program.btf_id() != 0 {
            writeln!(out, "\tbtf_id {}", program.btf_id())?;
        }
        for map in &self.maps {
            let BpfMap { id, key_size, value_size, max_entries, flags, .. } = map;
            let name = when(!map.name.is_empty(), format!("  name {}", Escaped(&map.name)));
            write!(out, "\tmap {id}: {}{name}  flags {flags:#x}", map_type(map))?;
            writeln!(out, "  key {key_size}B  value {value_size}B  max_entries {max_entries}")?;
        }
        for Attachment { link_id, kind, target } in self.attachments() {
            let link = when(*link_id != 0, format!("  link {link_id}"));
            writeln!(out, "\tattached {}{link}", Escaped(format!("{kind} {target}").trim_end()))?;
        }
        self.unload_time().map_or(Ok(()), |time| writeln!(out, "\tunloaded_at {}", self.date(time)))
    }

    /// The keys are bpftool's; what is not known is left out.
    fn json(&self) -> Value {
        let program = self.program;
        let date = |since_boot| self.boot_time.map(|boot| boot.saturating_add(since_boot) / NANOS);
        let map = |map: &&BpfMap| {
            json!({
                "id": map.id, "type": map_type(map), "name": map.name, "flags": map.flags,
                "bytes_key": map.key_size, "bytes_value": map.value_size, "max_entries": map.max_entries,
            })
        };
        let attachment = |it: &Attachment| json!({"type": it.kind, "target": it.target, "link_id": (it.link_id != 0).then_some(it.link_id)});
        let mut all = json!({
            "id": program.id(),
            "type": program_type(program),
            "name": (!self.name.is_empty()).then_some(&self.name),
            "tag": hex(&program.tag()),
            "unloaded_at": self.unload_time().and_then(date),
        });
        let asked = json!({
            "gpl_compatible": program.is_gpl(),
            "run_time_ns": program.run_time(),
            "run_cnt": program.run_count(),
            "recursion_misses": program.recursion_misses(),
            "loaded_at": date(program.load_time()),
            "load_time_ns": program.load_time(),
            "uid": program.uid(),
            "bytes_xlated": program.translated_size(),
            "jited": program.jited_size() != 0,
            "bytes_jited": program.jited_size(),
            "bytes_memlock": self.details.map(|details| details.memlock),
            "map_count": program.map_count(),
            "map_ids": program.map_ids().next().map(|_| program.map_ids().collect::<Value>()),
            "btf_id": (program.btf_id() != 0).then(|| program.btf_id()),
            "maps": self.details.map(|_| self.maps.iter().map(map).collect::<Value>()),
            "attachments": self.details.map(|_| self.attachments().iter().map(attachment).collect::<Value>()),
        });
        if let (Value::Object(all), Value::Object(asked)) = (&mut all, asked) {
            all.extend(asked.into_iter().filter(|_| !self.is_remnant()));
            all.retain(|_, value| !value.is_null());
        }
        all
    }
}
