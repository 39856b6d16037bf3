//! One script: its object, its maps, and where each of its programs is to run.

use std::path::{Path, PathBuf};

use libbpf_rs::libbpf_sys::{BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_TRACEPOINT};
use libbpf_rs::{MapCore, MapType};
use sysbeam_text::{Context, Result, bail, ensure, error};

use crate::scripts::code::{Code, Outputs};
use crate::scripts::elf::{Image, RENAMED_MAPS};
use crate::scripts::maps::ScriptMap;
use crate::scripts::point::{Kernel, NO_KPROBES, Point};
use crate::scripts::probe::kernel_has_kprobes;
use crate::scripts::section::Section;
use crate::scripts::sys::object::Object;

pub const CALLS_MAP: &str = "__augmented_syscalls__";
pub const TEXT_MAP: &str = "__bpf_stdout__";

pub struct Script {
    pub path: PathBuf,
    pub object: Object,
    pub image: Image,
    pub maps: Vec<ScriptMap>,
    /// Those that are wrapped. The others stay with libbpf.
    pub programs: Vec<Program>,
}

/// A program that runs inside the wrapper.
pub struct Program {
    pub name: String,
    pub section: String,
    pub code: Code,
    pub outputs: Outputs,
    pub is_global: bool,
    /// None for a program that another jumps to.
    pub points: Vec<Point>,
}

/// How errors name a program.
pub fn label(name: &str, section: &str) -> String {
    format!("{name}() in the section `{section}`")
}

impl Script {
    /// Makes the maps and finds the places, but loads no program.
    pub fn open(path: &Path, object: &[u8], kernel: &Kernel) -> Result<Self> {
        let image = Image::new(object)?;
        let mut object = Object::open(&image.bytes).context("libbpf cannot read it")?;
        let mut sections = Vec::new();
        for program in object.programs().filter(|program| program.is_wanted()) {
            let section = Section::parse(&program.section());
            let section = section.with_context(|| label(&program.name(), &program.section()))?;
            match section {
                Section::Libbpf => {}
                Section::Probe(_) => program.set_kind(BPF_PROG_TYPE_KPROBE),
                _ => program.set_kind(BPF_PROG_TYPE_TRACEPOINT),
            }
            sections.push(section);
        }
        ensure!(
            !sections.is_empty(),
            "it has no program; put a function into a section, as in \
             SEC(\"sched:sched_switch\") int f(void *event) {{ return 1; }}"
        );
        object.prepare().context("libbpf cannot set it up")?;
        let mut maps: Vec<_> = object.maps()?.into_iter().map(ScriptMap::from).collect();
        let declarations = maps.iter().position(|map| map.name == RENAMED_MAPS);
        let declarations = declarations.map(|index| maps.remove(index).reference);
        for old in &image.old_maps {
            maps.push(ScriptMap::create(old, object.btf().as_ref())?);
        }
        let mut script = Self { path: path.into(), object, image, maps, programs: Vec::new() };
        let mut programs = Vec::new();
        let wanted: Vec<_> = script.object.programs().filter(|it| it.is_wanted()).collect();
        for (program, section) in wanted.into_iter().zip(sections) {
            let (name, section_name) = (program.name(), program.section());
            let in_program = || label(&name, &section_name);
            let mut code = program.code();
            if section == Section::Libbpf {
                script
                    .check_unwrapped(&section_name, &code, declarations)
                    .with_context(in_program)?;
                continue;
            }
            program.leave_out();
            if let Some(declarations) = declarations {
                (code.replace_data_with_maps(declarations, |offset| script.old_map_at(offset)))
                    .map_err(|_| error!("it reads a map's declaration, which only the loader can"))
                    .with_context(in_program)?;
            }
            let points = match &section {
                Section::Tracepoint { system, event, .. } => (kernel.tracepoints(system, event))
                    .map(|all| all.into_iter().map(Point::Tracepoint).collect()),
                Section::Probe(probe) => kernel.probe_points(probe, &code),
                Section::TailCalled | Section::Libbpf => Ok(Vec::new()),
            };
            let points = points.with_context(in_program)?;
            let is_global = matches!(section, Section::Tracepoint { global: true, .. });
            let outputs = script.outputs_of(&code);
            programs.push(Program {
                name,
                section: section_name,
                code,
                outputs,
                is_global,
                points,
            });
        }
        let jumps =
            ["syscalls_sys_enter", "syscalls_sys_exit"].iter().any(|it| script.map(it).is_some());
        if let Some(program) = programs.iter().find(|program| program.points.is_empty() && !jumps) {
            bail!(
                "{}: nothing jumps to it; remove the `!`, or declare the map syscalls_sys_enter",
                label(&program.name, &program.section)
            );
        }
        script.programs = programs;
        Ok(script)
    }

    pub fn map(&self, name: &str) -> Option<&ScriptMap> {
        self.maps.iter().find(|map| map.name == name)
    }

    fn output_map(&self, name: &str) -> Option<&ScriptMap> {
        self.map(name).filter(|map| map.handle.map_type() == MapType::PerfEventArray)
    }

    /// Whether its programs on the tracepoints of system calls take those calls over.
    pub fn augments(&self) -> bool {
        self.output_map(CALLS_MAP).is_some()
    }

    fn old_map_at(&self, offset: u32) -> Option<i32> {
        let old = self.image.old_maps.iter().find(|old| old.offset == offset)?;
        Some(self.map(&old.name)?.reference)
    }

    fn outputs_of(&self, code: &Code) -> Outputs {
        let used = |name| Some(self.output_map(name)?.reference).filter(|&map| code.uses_map(map));
        Outputs { text: used(TEXT_MAP), calls: used(CALLS_MAP) }
    }

    /// Refuses what would silently not work in a program that libbpf loads and attaches.
    fn check_unwrapped(&self, section: &str, code: &Code, old_maps: Option<i32>) -> Result<()> {
        let kind = section.split(['/', '.']).next().unwrap_or_default();
        let is_kprobe = ["kprobe", "kretprobe", "ksyscall", "kretsyscall"].contains(&kind);
        ensure!(
            !is_kprobe || kernel_has_kprobes(),
            "{NO_KPROBES}; use a tracepoint (`sysbeam list`), or a kernel that has them"
        );
        ensure!(
            !old_maps.is_some_and(|declarations| code.uses_map(declarations)),
            "a program with this section name cannot use maps from the section \"maps\"; \
             declare them in \".maps\""
        );
        let Outputs { text, calls } = self.outputs_of(code);
        ensure!(
            text.or(calls).is_none(),
            "a program with this section name cannot write to {TEXT_MAP} or {CALLS_MAP}; \
             name the section system:event or name=function"
        );
        Ok(())
    }

    /// What is to be said about its maps: nothing reads what it sends through these.
    pub fn unread_outputs(&self) -> impl Iterator<Item = &str> {
        let is_output = |map: &&ScriptMap| {
            matches!(map.handle.map_type(), MapType::PerfEventArray | MapType::RingBuf)
        };
        let is_read =
            |name: &str| [TEXT_MAP, CALLS_MAP].contains(&name) && self.output_map(name).is_some();
        self.maps.iter().filter(is_output).map(|map| map.name.as_str()).filter(move |n| !is_read(n))
    }
}
