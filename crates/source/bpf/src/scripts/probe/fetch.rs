//! Turns an argument into the loads that get its value, by the kernel's BTF and the x86-64 ABI.

use libbpf_rs::btf::types::{Array, Func, FuncProto, Ptr};
use libbpf_rs::btf::{BtfKind, BtfType};
use libbpf_rs::{Btf, ReferencesType};
use sysbeam_text::{Context, Result, bail, ensure};

use super::argument::{Argument, Cast, Step};
use crate::scripts::types::{self, is_signed, members, resolve, size_of};

/// The members of `struct pt_regs`, in order.
const REGISTERS: [&str; 20] = [
    "r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8", "ax", "cx", "dx", "si", "di",
    "orig_ax", "ip", "cs", "flags", "sp",
];
const FUNCTION_ARGUMENTS: [&str; 6] = ["di", "si", "dx", "cx", "r8", "r9"];
const CALL_ARGUMENTS: [&str; 6] = ["di", "si", "dx", "r10", "r8", "r9"];
const WORD: Cast = Cast { bits: 64, signed: false, hex: true };

/// How to get one value at a probe.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub name: String,
    /// The first value is at this offset in the saved registers.
    pub register: i16,
    /// Each replaces the value with the bytes at `value + offset`: (offset, size).
    pub loads: Vec<(i32, u8)>,
    /// Added to the result, where that is the address of an array or structure.
    pub addend: i32,
    /// The result is `shape.bits` bits wide and begins at this bit.
    pub first_bit: u8,
    pub shape: Cast,
}

/// The names that are known at a probe.
pub struct Scope<'b> {
    pub function: &'b str,
    /// The kernel's types, at the entry or return of a kernel function.
    pub btf: Option<&'b Btf<'b>>,
    /// The system call's argument names, if the function is the entry point of one.
    pub call_arguments: Option<Vec<String>>,
    pub on_return: bool,
}

/// A value part of the way along an argument's steps.
struct Cursor<'b> {
    fetch: Fetch,
    ty: Option<BtfType<'b>>,
    /// The value is not loaded yet: it lies this many bits after the address in hand.
    in_memory_at: Option<usize>,
    bit_field: Option<u8>,
}

impl<'b> Scope<'b> {
    pub fn fetch(&self, argument: &Argument) -> Result<Fetch> {
        let resolved = self.start(&argument.start).and_then(|mut cursor| {
            for step in &argument.steps {
                let btf = self.btf.filter(|_| cursor.ty.is_some());
                cursor.step(btf.context("its type is not known, so it has no members")?, step)?;
            }
            cursor.finish(argument)
        });
        resolved.with_context(|| format!("cannot find `{}` at {}", argument.text, self.function))
    }

    fn start(&self, start: &str) -> Result<Cursor<'b>> {
        if let Some(name) = start.strip_prefix('%') {
            let short = name.strip_prefix('r').filter(|short| REGISTERS.contains(short));
            return Cursor::in_register(short.unwrap_or(name), None);
        }
        if start == "$retval" {
            ensure!(self.on_return, "$retval needs a %return probe");
            let result = self.prototype().map(|(_, proto)| proto.referenced_type());
            return Cursor::in_register("ax", result.map(|ty| ty.skip_mods_and_typedefs()));
        }
        ensure!(!self.on_return, "at %return the arguments are gone; only $retval is left");
        let number = start.strip_prefix("$arg").and_then(|n| n.parse::<u8>().ok()?.checked_sub(1));
        let number = number.map(usize::from);
        if let Some(names) = self.call_arguments.as_ref().filter(|_| start != "regs") {
            // An entry point takes only the registers that the caller had.
            let index = number.or_else(|| names.iter().position(|name| name == start));
            let register = (index.and_then(|index| CALL_ARGUMENTS.get(index)))
                .with_context(|| format!("the call's arguments are: {}", names.join(", ")))?;
            let mut cursor = Cursor::in_register("di", None)?;
            cursor.in_memory_at = Some(register_offset(register)? as usize * 8);
            return Ok(cursor);
        }
        match (self.prototype(), number) {
            (Some((btf, proto)), _) => Self::parameter(btf, proto, start, number),
            (None, Some(number)) => Cursor::in_word(number, None),
            (None, None) => bail!("BTF does not describe this place; use $arg1, $arg2… or %di"),
        }
    }

    fn parameter(
        btf: &'b Btf<'b>,
        proto: FuncProto<'b>,
        start: &str,
        number: Option<usize>,
    ) -> Result<Cursor<'b>> {
        let names: Vec<_> = proto.iter().map(|parameter| types::name(parameter.name)).collect();
        let index = (number.filter(|&number| number < names.len()))
            .or_else(|| names.iter().position(|name| name == start))
            .with_context(|| format!("the function's parameters are: {}", names.join(", ")))?;
        let mut ty = None;
        for parameter in proto.iter().take(index + 1) {
            ty = resolve(btf, parameter.ty);
            ensure!(
                ty.and_then(size_of).is_some_and(|size| size <= 8),
                "`{}` is passed in more than one register; name registers, as in %di",
                types::name(parameter.name)
            );
        }
        Cursor::in_word(index, ty)
    }

    fn prototype(&self) -> Option<(&'b Btf<'b>, FuncProto<'b>)> {
        let btf = self.btf?;
        let mut functions = btf.type_by_kind::<Func<'b>>();
        let function = functions.find(|f| f.name().is_some_and(|name| name == self.function))?;
        Some((btf, function.referenced_type().try_into().ok()?))
    }
}

fn register_offset(name: &str) -> Result<i16> {
    let index = REGISTERS.iter().position(|&register| register == name);
    Ok(index.with_context(|| format!("the registers are: {}", REGISTERS.join(", ")))? as i16 * 8)
}

impl<'b> Cursor<'b> {
    fn in_register(name: &str, ty: Option<BtfType<'b>>) -> Result<Self> {
        let fetch = Fetch {
            name: String::new(),
            register: register_offset(name)?,
            loads: Vec::new(),
            addend: 0,
            first_bit: 0,
            shape: WORD,
        };
        Ok(Self { fetch, ty, in_memory_at: None, bit_field: None })
    }

    /// A function's argument: six come in registers, the rest lie above the return address.
    fn in_word(index: usize, ty: Option<BtfType<'b>>) -> Result<Self> {
        let mut cursor = Self::in_register(FUNCTION_ARGUMENTS.get(index).unwrap_or(&"sp"), ty)?;
        cursor.in_memory_at = index.checked_sub(FUNCTION_ARGUMENTS.len()).map(|n| (n + 1) * 64);
        Ok(cursor)
    }

    fn step(&mut self, btf: &'b Btf<'b>, step: &Step) -> Result<()> {
        match step {
            Step::Arrow(name) => self.dereference().and_then(|_| self.member(btf, name)),
            Step::Dot(name) => self.member(btf, name),
            Step::Index(index) => {
                let element = match self.ty.and_then(|ty| Array::try_from(ty).ok()) {
                    Some(array) => array.contained_type().skip_mods_and_typedefs(),
                    None => self.dereference()?,
                };
                self.advance(
                    size_of(element).context("void has no elements")? * 8 * *index as usize,
                );
                self.ty = Some(element);
                Ok(())
            }
        }
    }

    fn dereference(&mut self) -> Result<BtfType<'b>> {
        let pointer = self.ty.and_then(|ty| Ptr::try_from(ty).ok());
        let target = pointer.context("-> and [] need a pointer; use . for a structure")?;
        self.load(64)?;
        let target = target.referenced_type().skip_mods_and_typedefs();
        (self.ty, self.in_memory_at) = (Some(target), Some(0));
        Ok(target)
    }

    fn member(&mut self, btf: &'b Btf<'b>, name: &str) -> Result<()> {
        let owner = self.ty.filter(|ty| ty.is_composite());
        let all = members(btf, owner.context(". needs a structure; use -> for a pointer")?);
        let Some(member) = all.iter().find(|member| member.name == name) else {
            let names: Vec<_> = all.iter().map(|member| member.name.as_str()).collect();
            bail!("there is no member `{name}`, only: {}", names.join(", "));
        };
        self.advance(member.bit_offset);
        (self.ty, self.bit_field) = (Some(member.ty), member.bits);
        Ok(())
    }

    fn advance(&mut self, bits: usize) {
        match &mut self.in_memory_at {
            Some(offset) => *offset += bits,
            // A small structure, passed whole in a register.
            None => self.fetch.first_bit = (usize::from(self.fetch.first_bit) + bits).min(64) as u8,
        }
    }

    fn load(&mut self, bits: u8) -> Result<()> {
        if let Some(offset) = self.in_memory_at.take() {
            self.fetch.first_bit = (offset % 8) as u8;
            let size = (self.fetch.first_bit + bits).div_ceil(8);
            self.fetch.loads.push((i32::try_from(offset / 8).context("it is too far")?, size));
        }
        ensure!(self.fetch.first_bit + bits <= 64, "it does not fit into one word");
        Ok(())
    }

    fn finish(mut self, argument: &Argument) -> Result<Fetch> {
        let is_aggregate = |ty: &BtfType<'_>| ty.is_composite() || ty.kind() == BtfKind::Array;
        if let (Some(_), Some(offset)) = (self.ty.filter(is_aggregate), self.in_memory_at) {
            self.fetch.addend = i32::try_from(offset / 8).context("it is too far")?;
            (self.ty, self.in_memory_at) = (None, None);
        }
        let mut shape = WORD;
        if let Some(ty) = self.ty {
            let size = size_of(ty).filter(|&size| size <= 8).context("it has no value to pass")?;
            let bits = self.bit_field.unwrap_or(size as u8 * 8);
            shape = Cast { bits, signed: is_signed(ty), hex: ty.kind() == BtfKind::Ptr };
        }
        if let Some(cast) = argument.cast {
            shape = Cast { bits: cast.bits.min(shape.bits), ..cast };
        }
        self.load(shape.bits)?;
        Ok(Fetch { name: argument.name.clone(), shape, ..self.fetch })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(function: &str, text: &str) -> Result<Fetch> {
        let btf = types::kernel_btf()?;
        let scope = Scope { function, btf: Some(&btf), call_arguments: None, on_return: false };
        scope.fetch(&Argument::parse(text)?)
    }

    #[test]
    fn parameters_and_members_come_from_btf() {
        let count = fetch("vfs_read", "count").unwrap();
        assert_eq!((count.register, count.loads.len(), count.shape.bits), (96, 0, 64));
        let position = fetch("vfs_read", "pos[1]").unwrap();
        assert_eq!((position.register, position.shape.signed), (88, true));
        assert_eq!(position.loads, [(8, 8)]);
        let mode = fetch("vfs_read", "file->f_inode->i_mode").unwrap();
        assert_eq!(mode.loads.iter().map(|load| load.1).collect::<Vec<_>>(), [8, 2]);
    }

    #[test]
    fn a_wrong_name_lists_the_right_ones() {
        for (text, hint) in [
            ("size", "file, buf, count, pos"),
            ("file->mode", "f_mode"),
            ("file.f_mode", "use ->"),
            ("$retval", "%return"),
            ("%xy", "r15"),
        ] {
            let error = format!("{}", fetch("vfs_read", text).unwrap_err());
            assert!(error.contains(hint), "{text}: {error}");
        }
    }
}
