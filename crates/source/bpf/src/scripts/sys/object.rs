//! A libbpf object that can stop between relocating its programs and loading them.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::ptr::{self, NonNull};
use std::{io, iter, slice};

use libbpf_rs::libbpf_sys::*;
use libbpf_rs::{AsRawLibbpf, Btf, Link, Map, MapHandle, ObjectBuilder, OpenObject};
use sysbeam_text::Result;

use super::check;
use super::messages::explained;
use super::program::Log;
use crate::scripts::code::{Code, Instruction};

/// Whether libbpf knows this section name.
pub fn is_libbpf_section(name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: the three pointers are valid during the call.
    unsafe { libbpf_prog_type_by_name(name.as_ptr(), &mut 0, &mut 0) == 0 }
}

pub struct Object {
    /// Closes the object in every state.
    open: OpenObject,
}

/// A map that libbpf has made.
pub struct CreatedMap {
    pub handle: MapHandle,
    /// The descriptor by which relocated instructions name it.
    pub reference: RawFd,
    /// BTF types, or 0.
    pub key_type: u32,
    pub value_type: u32,
}

/// A program of an [`Object`].
#[derive(Clone, Copy)]
pub struct Program<'o>(NonNull<bpf_program>, PhantomData<&'o Object>);

impl Object {
    pub fn open(elf: &[u8]) -> Result<Self> {
        // With no name of its own, the object's global data is in maps called .bss and so on.
        explained(|| ObjectBuilder::default().name("")?.open_memory(elf)).map(|open| Self { open })
    }

    /// For what is set before [`prepare`](Self::prepare).
    pub fn unprepared(&mut self) -> &mut OpenObject {
        &mut self.open
    }

    fn raw(&self) -> *mut bpf_object {
        self.open.as_libbpf_object().as_ptr()
    }

    /// Makes the maps, loads the BTF and relocates the programs.
    pub fn prepare(&mut self) -> Result<()> {
        // SAFETY: the object is live; libbpf checks its state.
        explained(|| check(unsafe { bpf_object__prepare(self.raw()) }).map(drop))
    }

    /// Loads the programs that are not left out. `log` gets the verifier's account of a refusal.
    pub fn load(&self, log: &mut Log) -> Result<()> {
        let (buffer, size) = (log.0.as_mut_ptr().cast(), log.0.len() as _);
        for program in self.programs() {
            // SAFETY: the buffer outlives the load, which is the only time libbpf uses it.
            unsafe { bpf_program__set_log_buf(program.raw(), buffer, size) };
        }
        // SAFETY: the object is live; libbpf checks its state.
        explained(|| check(unsafe { bpf_object__load(self.raw()) }).map(drop))
    }

    pub fn btf(&self) -> Option<Btf<'_>> {
        // SAFETY: the object lives as long as `self`.
        Btf::from_bpf_object(unsafe { &*self.raw() }).ok().flatten()
    }

    /// The object's BTF in the kernel, if it has any and the kernel took it.
    pub fn btf_descriptor(&self) -> Option<RawFd> {
        // SAFETY: the object is live.
        check(unsafe { bpf_object__btf_fd(self.raw()) }).ok().filter(|&descriptor| descriptor != 0)
    }

    pub fn programs(&self) -> impl Iterator<Item = Program<'_>> {
        // SAFETY: `previous` is null or a program of this object.
        let next =
            |previous| NonNull::new(unsafe { bpf_object__next_program(self.raw(), previous) });
        iter::successors(next(ptr::null_mut()), move |previous| next(previous.as_ptr()))
            .map(|program| Program(program, PhantomData))
    }

    /// The programs that libbpf has loaded.
    pub fn loaded_programs(&self) -> impl Iterator<Item = std::os::fd::BorrowedFd<'_>> {
        // SAFETY: the program is live, and libbpf closes its descriptor only with the object.
        self.programs().filter_map(|program| unsafe {
            Some(std::os::fd::BorrowedFd::borrow_raw(check(bpf_program__fd(program.raw())).ok()?))
        })
    }

    /// The maps of a prepared object.
    pub fn maps(&self) -> Result<Vec<CreatedMap>> {
        let mut maps = Vec::new();
        for map in self.open.maps().filter(|map| map.autocreate()) {
            let raw = map.as_libbpf_object().as_ptr();
            // SAFETY: the map belongs to the live object.
            let (map, key_type, value_type) = unsafe {
                check(bpf_map__fd(raw))?;
                (Map::new(&*raw), bpf_map__btf_key_type_id(raw), bpf_map__btf_value_type_id(raw))
            };
            let (handle, reference) = (MapHandle::try_from(&map)?, map.as_fd().as_raw_fd());
            maps.push(CreatedMap { handle, reference, key_type, value_type });
        }
        Ok(maps)
    }
}

impl Program<'_> {
    fn raw(self) -> *mut bpf_program {
        self.0.as_ptr()
    }

    pub fn name(self) -> String {
        // SAFETY: every program has a name, which lives as long as the object.
        unsafe { CStr::from_ptr(bpf_program__name(self.raw())) }.to_string_lossy().into()
    }

    pub fn section(self) -> String {
        // SAFETY: every program has a section name, which lives as long as the object.
        unsafe { CStr::from_ptr(bpf_program__section_name(self.raw())) }.to_string_lossy().into()
    }

    /// False for a section such as `?kprobe/f`, and after [`leave_out`](Self::leave_out).
    pub fn is_wanted(self) -> bool {
        // SAFETY: the program is live.
        unsafe { bpf_program__autoload(self.raw()) }
    }

    /// Keeps libbpf from loading the program.
    pub fn leave_out(self) {
        // SAFETY: the program is live.
        unsafe { bpf_program__set_autoload(self.raw(), false) };
    }

    pub fn set_kind(self, kind: bpf_prog_type) {
        // SAFETY: the program is live.
        unsafe { bpf_program__set_type(self.raw(), kind) };
    }

    /// A copy of the instructions; relocated, and with their subprograms, once prepared.
    pub fn code(self) -> Code {
        /// `items` must be null or point at `count` items.
        unsafe fn copy<T: Clone>(items: *const T, count: usize) -> Vec<T> {
            if items.is_null() {
                return Vec::new();
            }
            // SAFETY: the caller's promise.
            unsafe { slice::from_raw_parts(items, count) }.to_vec()
        }
        let raw = self.raw();
        // SAFETY: libbpf gives each array with its length, and `Instruction` is `bpf_insn`.
        // It gives null for records of another size than these types have.
        let (instructions, functions, lines) = unsafe {
            (
                copy(
                    bpf_program__insns(raw).cast::<Instruction>(),
                    bpf_program__insn_cnt(raw) as _,
                ),
                copy(bpf_program__func_info(raw), bpf_program__func_info_cnt(raw) as _),
                copy(bpf_program__line_info(raw), bpf_program__line_info_cnt(raw) as _),
            )
        };
        Code { instructions, functions, lines }
    }

    /// Attaches the loaded program where its section says.
    pub fn attach(self) -> Result<Link> {
        explained(|| {
            // SAFETY: the program is live, and a link that libbpf returns is ours.
            unsafe {
                let link = NonNull::new(bpf_program__attach(self.raw()));
                link.map(|link| Link::from_ptr(link)).ok_or_else(io::Error::last_os_error)
            }
        })
    }
}
