//! The headers that scripts include: embedded ones, and those made from the running kernel's BTF.

use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use libbpf_rs::btf::types::{Enum, Enum64};
use libbpf_rs::{Btf, libbpf_sys};
use nix::sys::utsname::uname;
use sysbeam_text::{Context, Result};

use crate::scripts::sys;
use crate::scripts::types::{enumerators, kernel_btf};

/// The folder that is searched before the system's, so that `<stdio.h>` is the dialect's.
pub const FIRST: &str = "include";
/// The folder that is searched after the system's.
pub const LAST: &str = "fallback";

macro_rules! embed {
    ($folder:expr, $from:literal: $($name:literal),*) => {
        &[$(($folder, $name, include_str!(concat!("../include/", $from, "/", $name)))),*]
    };
}

type Header = (&'static str, &'static str, &'static str);

const DIALECT: &[Header] = embed!(FIRST, "perf": "bpf.h", "bpf/bpf.h", "linux/socket.h",
    "pid_filter.h", "stdio.h", "uapi/linux/bpf.h", "unistd.h");
const STAND_INS: &[Header] =
    embed!(LAST, "fallback": "linux/bpf.h", "linux/limits.h", "linux/types.h");

fn embedded() -> impl Iterator<Item = Header> {
    let libbpf = libbpf_sys::API_HEADERS.into_iter();
    let for_programs = libbpf.filter(|(name, _)| name.starts_with("bpf_") || *name == "usdt.bpf.h");
    let for_programs = for_programs.map(|(name, text)| ("include/bpf", name, text));
    DIALECT.iter().chain(STAND_INS).copied().chain(for_programs)
}

/// Changes whenever one of these headers would.
pub fn identity() -> String {
    let mut hasher = DefaultHasher::new();
    embedded().for_each(|header| header.hash(&mut hasher));
    let kernel = uname().map(|kernel| (kernel.release().to_owned(), kernel.version().to_owned()));
    format!("{} {:x} {kernel:?}", env!("CARGO_PKG_VERSION"), hasher.finish())
}

/// Writes all but vmlinux.h under `root`.
pub fn write_all(root: &Path) -> Result<()> {
    for (folder, name, text) in embedded() {
        write(&root.join(folder).join(name), text.as_bytes())?;
    }
    let constants = bpf_constants(&kernel_btf()?);
    write(&root.join(FIRST).join("sysbeam/bpf_constants.h"), constants.as_bytes())
}

/// Writes vmlinux.h under `root`.
pub fn write_vmlinux(root: &Path) -> Result<()> {
    const RELOCATE: &str = "#pragma clang attribute push \
                            (__attribute__((preserve_access_index)), apply_to = record)";
    let unless_plain = |line| format!("#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n{line}\n#endif\n");
    let text = [
        b"#ifndef __VMLINUX_H__\n#define __VMLINUX_H__\n".as_slice(),
        unless_plain(RELOCATE).as_bytes(),
        &sys::btf::declarations(&kernel_btf()?)?,
        unless_plain("#pragma clang attribute pop").as_bytes(),
        b"#endif\n",
    ]
    .concat();
    write(&root.join(FIRST).join("vmlinux.h"), &text)
}

fn write(path: &Path, text: &[u8]) -> Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// The enumerations of the kernel's `<linux/bpf.h>` that programs use, under that file's guard.
fn bpf_constants(kernel: &Btf<'_>) -> String {
    const NAMED: [&str; 3] = ["bpf_func_id", "bpf_map_type", "bpf_prog_type"];
    let mut text = String::from(
        "#include <linux/types.h>\n\
         #if !defined(__LINUX_BPF_H__) && !defined(__VMLINUX_H__)\n#define __LINUX_BPF_H__\n",
    );
    let mut seen = std::collections::HashSet::new();
    let narrow = kernel.type_by_kind::<Enum<'_>>().map(|ty| *ty);
    for ty in narrow.chain(kernel.type_by_kind::<Enum64<'_>>().map(|ty| *ty)) {
        let tag = ty.name().unwrap_or_default().to_string_lossy();
        if !tag.is_empty() && !NAMED.contains(&&*tag) {
            continue;
        }
        let mut members = enumerators(ty);
        let is_for_programs =
            |name: &str| ["BPF_ANY", "BPF_F_", "BPF_RB_"].iter().any(|p| name.starts_with(p));
        if tag.is_empty() && !members.iter().any(|(name, _)| is_for_programs(name)) {
            continue;
        }
        members.retain(|(name, _)| seen.insert(name.clone()));
        if !members.is_empty() {
            let _ = writeln!(text, "enum {tag} {{");
            for (name, value) in members {
                let _ = writeln!(text, "\t{name} = {value},");
            }
            text.push_str("};\n");
        }
    }
    text + "#endif\n"
}
