//! An event's line in the header.

use sysbeam_perfdata::Event;
use sysbeam_perfdata::attr::{flag, read, sample};

use crate::text::joined;

fn bit_names(bits: u64, names: &[(u64, &str)]) -> String {
    let known = names.iter().filter(|(bit, _)| bits & bit != 0).map(|(_, name)| name.to_string());
    let unknown = names.iter().fold(bits, |rest, (bit, _)| rest & !bit);
    joined(known.chain((unknown != 0).then(|| format!("{unknown:#x}"))), "|")
}

/// The name, the ids, and each attribute that is not zero.
pub(super) fn describe(event: &Event) -> String {
    let attr = &event.attr;
    let mut line = format!("event : name = {}, ", event.name);
    if !event.ids.is_empty() {
        line += &format!(", id = {{ {} }}", joined(&event.ids, ", "));
    }
    let mut add = |name: &str, value: String| {
        if !matches!(&value[..], "" | "0" | "0x0") {
            line += &format!(", {name} = {value}");
        }
    };
    add("type", attr.pmu.to_string());
    add("size", attr.size.to_string());
    add("config", format!("{:#x}", attr.config));
    add("{ sample_period, sample_freq }", attr.period.to_string());
    add("sample_type", bit_names(attr.sample_type, sample::NAMES));
    add("read_format", bit_names(attr.read_format, read::NAMES));
    for (bit, name) in flag::NAMES {
        let mask = if *bit == flag::PRECISE_IP { 3 } else { 1 };
        add(&name.to_lowercase(), ((attr.flags / bit) & mask).to_string());
    }
    add("{ wakeup_events, wakeup_watermark }", attr.wakeup.to_string());
    add("bp_type", attr.bp_type.to_string());
    add("{ bp_addr, config1 }", format!("{:#x}", attr.config1));
    add("{ bp_len, config2 }", format!("{:#x}", attr.config2));
    add("branch_sample_type", format!("{:#x}", attr.branch_sample_type));
    add("sample_regs_user", format!("{:#x}", attr.sample_regs_user));
    add("sample_stack_user", attr.sample_stack_user.to_string());
    add("clockid", (attr.clockid as i32).to_string());
    add("sample_regs_intr", format!("{:#x}", attr.sample_regs_intr));
    add("aux_watermark", attr.aux_watermark.to_string());
    add("sample_max_stack", attr.sample_max_stack.to_string());
    line
}
