//! The wrapper's functions, relocated to use the tracer's maps.

use std::os::fd::{AsFd, AsRawFd, RawFd};

use crate::TracerMaps;
use libbpf_rs::libbpf_sys::BPF_F_RDONLY_PROG;
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType};
use sysbeam_text::{Context, Result};
use zerocopy::{FromBytes, IntoBytes};

use crate::scripts::code::{Code, Hooks};
use crate::scripts::elf::Image;
use crate::scripts::layout::{HOOK_GLOBAL, Hook, ROLE_CALL_ENTRY, ROLE_CALL_EXIT};
use crate::scripts::maps::{ScriptMap, create_map};
use crate::scripts::sys::object::Object;

static OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wrapper.bpf.o"));
const HOOK_MAP: &str = ".rodata.hook";
const ONLY_KEY: [u8; 4] = [0; 4];

pub struct Wrapper {
    object: Object,
    maps: Vec<ScriptMap>,
    /// Its BTF in the kernel, and the type in it that fits any static function.
    pub btf: RawFd,
    pub glue_type: u32,
}

impl Wrapper {
    pub fn new(tracer: &TracerMaps<'_>) -> Result<Self> {
        let image = Image::new(OBJECT)?;
        let mut object = Object::open(&image.bytes)?;
        // The tracer's headers bring its own programs with them.
        let theirs = object.programs().filter(|program| !program.name().starts_with("script_"));
        theirs.for_each(|program| program.leave_out());
        for mut map in object.unprepared().maps_mut() {
            match tracer.named(map.name()) {
                Some(shared) if shared.autocreate() => map.reuse_fd(shared.as_fd())?,
                // Only code that this trace has switched off uses it.
                Some(_) => map.set_autocreate(false)?,
                None => {}
            }
        }
        object.prepare()?;
        let maps = object.maps()?.into_iter().map(ScriptMap::from).collect();
        let (btf, glue_type) =
            object.btf_descriptor().zip(image.glue_type).context("it has no BTF")?;
        Ok(Self { object, maps, btf, glue_type })
    }

    pub fn map(&self, name: &str) -> Result<&ScriptMap> {
        let map = self.maps.iter().find(|map| map.name == name);
        map.with_context(|| format!("the wrapper has no map {name}"))
    }

    /// The functions with `hook` as their constants, and the map that must outlive their loading.
    pub fn hooks(&self, hook: &Hook) -> Result<(Hooks, MapHandle)> {
        let sizes = (ONLY_KEY.len() as u32, size_of::<Hook>() as u32);
        let constants = create_map(MapType::Array, "sysbeam_hook", sizes, 1, BPF_F_RDONLY_PROG)?;
        constants.update(&ONLY_KEY, hook.as_bytes(), MapFlags::ANY)?;
        constants.freeze()?;
        let function = |name: &str| -> Result<Code> {
            let program = self.object.programs().find(|program| program.name() == name);
            let mut code = program.with_context(|| format!("the wrapper has no {name}"))?.code();
            code.replace_map(self.map(HOOK_MAP)?.reference, constants.as_fd().as_raw_fd());
            Ok(code)
        };
        let is_global = hook.flags & HOOK_GLOBAL != 0;
        // The verifier's time grows with dead code too, so each role has its own functions.
        let (admit, finish) = match hook.role {
            ROLE_CALL_ENTRY => ("script_admit_call", "script_finish_entry"),
            ROLE_CALL_EXIT => ("script_admit_call", "script_finish_exit"),
            _ => ("script_admit", "script_finish"),
        };
        let hooks = Hooks {
            admit: function(admit)?,
            finish: function(finish)?,
            send_call: function("script_send_call")?,
            send_text: function(if is_global {
                "script_send_text_of_target"
            } else {
                "script_send_text"
            })?,
        };
        Ok((hooks, constants))
    }

    /// How many outputs did not begin with their tracepoint's fields.
    pub fn malformed_outputs(&self) -> Result<u64> {
        let count = self.map("malformed")?.handle.lookup(&ONLY_KEY, MapFlags::ANY)?;
        Ok(count.and_then(|count| u64::read_from_bytes(&count).ok()).unwrap_or(0))
    }
}
