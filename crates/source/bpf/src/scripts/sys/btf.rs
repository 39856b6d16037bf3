//! Edits BTF and prints it as C.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::{io, slice};

use libbpf_rs::libbpf_sys::*;
use libbpf_rs::{AsRawLibbpf, Btf};
use sysbeam_text::{Context, Result, ensure};

use super::check;

struct Owned(NonNull<btf>);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the pointer came from btf__new and is freed once.
        unsafe { btf__free(self.0.as_ptr()) }
    }
}

/// Renames a data section in an object's BTF, and adds the type of a static function
/// `long sysbeam_glue(void)`. Gives the new BTF and that type.
pub fn amend(raw: &[u8], (old_name, new_name): (&str, &str)) -> Result<(Vec<u8>, u32)> {
    let (old_name, new_name) = (CString::new(old_name)?, CString::new(new_name)?);
    // SAFETY: libbpf copies and checks the bytes of the slice.
    let parsed = unsafe { btf__new(raw.as_ptr().cast(), raw.len().try_into()?) };
    let owned = Owned(NonNull::new(parsed).context("its BTF is damaged")?);
    let btf = owned.0.as_ptr();
    // SAFETY: `btf` is live and ours alone. The first addition makes its types writable, and the
    // pointers into it are used before the next change.
    unsafe {
        let result = check(btf__add_int(btf, c"long".as_ptr(), 8, BTF_INT_SIGNED as c_int))?;
        let prototype = check(btf__add_func_proto(btf, result))?;
        let glue = check(btf__add_func(btf, c"sysbeam_glue".as_ptr(), BTF_FUNC_STATIC, prototype))?;
        if let Ok(section) = check(btf__find_by_name_kind(btf, old_name.as_ptr(), BTF_KIND_DATASEC))
        {
            let name = check(btf__add_str(btf, new_name.as_ptr()))?;
            (*btf__type_by_id(btf, section as u32).cast_mut()).name_off = name as u32;
        }
        let mut size = 0;
        let data = btf__raw_data(btf, &mut size);
        ensure!(!data.is_null(), "{}", io::Error::last_os_error());
        Ok((slice::from_raw_parts(data.cast(), size as usize).to_vec(), glue as u32))
    }
}

/// The string at `offset` in the BTF's table.
pub fn string(btf: &Btf<'_>, offset: u32) -> String {
    // SAFETY: libbpf checks the offset, and gives null or a string that lives as long as `btf`.
    unsafe {
        let text = btf__name_by_offset(btf.as_libbpf_object().as_ptr(), offset);
        if text.is_null() { String::new() } else { CStr::from_ptr(text).to_string_lossy().into() }
    }
}

/// Every type in `btf` as C, each after those that it needs.
pub fn declarations(btf: &Btf<'_>) -> Result<Vec<u8>> {
    unsafe extern "C" {
        fn vfprintf(file: *mut c_void, format: *const c_char, list: *mut __va_list_tag) -> c_int;
    }
    unsafe extern "C" fn print(file: *mut c_void, format: *const c_char, list: *mut __va_list_tag) {
        // SAFETY: libbpf passes the stream below, with a format and its arguments.
        unsafe { vfprintf(file, format, list) };
    }
    let btf = btf.as_libbpf_object().as_ptr();
    let (mut text, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the stream and the dumper are used only until they are freed here; after fclose,
    // `text` holds `size` bytes that are ours to free.
    unsafe {
        let file = libc::open_memstream(&raw mut text, &raw mut size);
        ensure!(!file.is_null(), "{}", io::Error::last_os_error());
        let dumper = btf_dump__new(btf, Some(print), file.cast(), ptr::null());
        let dumped = !dumper.is_null()
            && (1..btf__type_cnt(btf)).all(|id| btf_dump__dump_type(dumper, id) == 0);
        btf_dump__free(dumper);
        let written = libc::fclose(file) == 0 && dumped;
        let copy = written.then(|| slice::from_raw_parts(text.cast::<u8>(), size).to_vec());
        libc::free(text.cast());
        copy.context("cannot write the kernel's types as C")
    }
}
