//! Loads and attaches one script's programs.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use libbpf_rs::libbpf_sys::{BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_TRACEPOINT};
use libbpf_rs::{Link, MapCore, MapFlags, MapType};
use sysbeam_abi::Abi;
use sysbeam_plan::Selection;
use sysbeam_text::{Context, Result, bail, error};
use zerocopy::IntoBytes;

use crate::events::of_calls::{End, kernel_name};
use crate::scripts::attachment::Attachment;
use crate::scripts::code::{Code, Wrapping};
use crate::scripts::layout::{Hook, ROLE_CALL_ENTRY, ROLE_CALL_EXIT};
use crate::scripts::probe::Fetch;
use crate::scripts::script::{Program, Script, label};
use crate::scripts::sys::perf_event::{self, Site};
use crate::scripts::sys::program::{self, Identity, Log};
use crate::scripts::verifier;
use crate::scripts::wrapper::Wrapper;

/// The licences with which the kernel lets a program use every helper.
const GPL_COMPATIBLE: [&str; 6] =
    ["GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"];
const WRAPPER_LICENSE: &[u8] = b"Dual MIT/GPL";

impl Script {
    fn load(&self, code: &Code, identity: Identity<'_>) -> Result<OwnedFd> {
        let mut log = Log::new();
        program::load(code, identity, &mut log).map_err(|cause| match log.text().is_empty() {
            true => error!("the kernel refuses it: {cause}"),
            false => sysbeam_text::Error::other(verifier::account(
                &log,
                code,
                self.object.btf().as_ref(),
            )),
        })
    }

    /// Loads `program` inside the wrapper; or, with no `site`, as one that another jumps to.
    fn load_wrapped(
        &self,
        program: &Program,
        wrapper: &Wrapper,
        (hook, fetches, site): (&Hook, &[Fetch], Option<&Site>),
    ) -> Result<OwnedFd> {
        let is_probe = matches!(site, Some(Site::Kprobe { .. } | Site::Uprobe { .. }));
        let kind = if is_probe { BPF_PROG_TYPE_KPROBE } else { BPF_PROG_TYPE_TRACEPOINT };
        // The wrapper's callbacks need BTF even if the script has none.
        let (glue_type, btf, script) = match self.image.glue_type.zip(self.object.btf_descriptor())
        {
            Some((glue_type, btf)) => (glue_type, btf, &program.code),
            None => (wrapper.glue_type, wrapper.btf, &program.code.instructions.clone().into()),
        };
        let wrapping = Wrapping { script, fetches, outputs: program.outputs, glue_type };
        let license = &self.image.license;
        let identity = Identity { kind, name: &program.name, license, btf };
        // The wrapper's licence must not stand in for the script's own.
        if !GPL_COMPATIBLE.iter().any(|name| name.as_bytes() == license) {
            self.load(&wrapping.alone(), identity)?;
        }
        let (hooks, _constants) = wrapper.hooks(hook)?;
        let code =
            if site.is_some() { wrapping.wrapped(&hooks) } else { wrapping.tail_called(&hooks) };
        self.load(&code, Identity { license: WRAPPER_LICENSE, ..identity })
    }

    /// Names the script and the program in an error.
    pub fn blame(&self, program: &Program) -> String {
        format!("{}: {}", self.path.display(), label(&program.name, &program.section))
    }

    pub fn load_attachment(&self, attachment: &Attachment, wrapper: &Wrapper) -> Result<OwnedFd> {
        let Attachment { program, site, hook, fetches, .. } = attachment;
        let program = &self.programs[*program];
        (self.load_wrapped(program, wrapper, (hook, fetches, Some(site))))
            .with_context(|| self.blame(program))
    }

    /// Fills `syscalls_sys_enter` or `syscalls_sys_exit`, through which the program with `hook`
    /// jumps: for each selected call its own `!syscalls:` program, else `!raw_syscalls:unaugmented`.
    pub fn fill_jump_table(
        &self,
        hook: &Hook,
        selection: &Selection,
        wrapper: &Wrapper,
    ) -> Result<()> {
        let end = match hook.role {
            ROLE_CALL_ENTRY => End::Entry.event(),
            ROLE_CALL_EXIT => End::Exit.event(),
            _ => return Ok(()),
        };
        let table = self.map(&format!("syscalls_{end}")).map(|map| &map.handle);
        let Some(table) = table.filter(|map| map.map_type() == MapType::ProgArray) else {
            return Ok(());
        };
        let mut loaded: Vec<Option<OwnedFd>> = self.programs.iter().map(|_| None).collect();
        let find = |section: &str| self.programs.iter().position(|it| it.section == section);
        let abi = Abi::HOST[0];
        for number in (0..table.max_entries()).filter(|&it| selection.contains(abi, it.into())) {
            let call = abi.table().call(number.into()).map_or("", |call| call.name);
            let own =
                [call, kernel_name(call)].map(|call| find(&format!("!syscalls:{end}_{call}")));
            let Some(index) = own[0].or(own[1]).or(find("!raw_syscalls:unaugmented")) else {
                continue;
            };
            let program = &self.programs[index];
            let descriptor = match &mut loaded[index] {
                Some(descriptor) => descriptor,
                empty => empty.insert(
                    (self.load_wrapped(program, wrapper, (hook, &[], None)))
                        .with_context(|| self.blame(program))?,
                ),
            };
            table.update(number.as_bytes(), descriptor.as_raw_fd().as_bytes(), MapFlags::ANY)?;
        }
        Ok(())
    }

    /// Loads the programs that are not wrapped.
    pub fn load_unwrapped(&self) -> Result<()> {
        let mut log = Log::new();
        // A failed load frees the programs' lines.
        let programs: Vec<_> = self.object.programs().map(|it| (it, it.code())).collect();
        let Err(cause) = self.object.load(&mut log) else { return Ok(()) };
        let said = format!("{cause}");
        let refused =
            programs.iter().find(|(it, _)| said.contains(&format!("prog '{}': ", it.name())));
        match refused.filter(|_| !log.text().is_empty()) {
            Some((program, code)) => bail!(
                "{}: {}",
                label(&program.name(), &program.section()),
                verifier::account(&log, code, self.object.btf().as_ref())
            ),
            None => bail!("the kernel refuses it: {said}"),
        }
    }

    pub fn attach_unwrapped(&self) -> Result<Vec<Link>> {
        let programs = self.object.programs().filter(|program| program.is_wanted());
        let attach = |program: crate::scripts::sys::object::Program<'_>| {
            program.attach().with_context(|| {
                format!(
                    "{}: cannot attach it; the section must name a place that this kernel has \
                     and allows, as tp_btf/sched_switch does",
                    label(&program.name(), &program.section())
                )
            })
        };
        programs.map(attach).collect()
    }
}

/// Attaches a loaded program, and explains the kernel's usual refusals.
pub fn attach(site: &Site, program: &OwnedFd) -> Result<OwnedFd> {
    perf_event::attach(site, program.as_fd()).map_err(|cause: io::Error| {
        let why = match (site, cause.raw_os_error()) {
            (Site::Tracepoint(_), Some(libc::EACCES)) => {
                "; it may read beyond the tracepoint's last field: compare its structure with \
                 the event's format in tracefs"
            }
            (Site::Uprobe { .. }, _) if cause.kind() == io::ErrorKind::NotFound => {
                "; uprobes need a kernel with CONFIG_UPROBE_EVENTS"
            }
            (Site::Kprobe { .. }, Some(libc::EINVAL | libc::EILSEQ | libc::ENOENT)) => {
                "; the kernel forbids probes there, or it is not the start of an instruction"
            }
            _ => "",
        };
        error!("cannot attach it: {cause}{why}")
    })
}
