//! Source-level names for linker symbols.

use std::borrow::Cow;

/// The name as its programmer wrote it, without C++ parameters or Rust hashes, as perf shows it.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return name.into();
    }
    // Rust's legacy scheme is a subset of C++'s, so it goes first.
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}").into();
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(name)
        .ok()
        .and_then(|symbol| symbol.demangle_with_options(&options).ok())
        .map_or(name.into(), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn knows_cpp_and_both_rust_schemes() {
        assert_eq!(demangle("_ZN5space3fooEibc"), "space::foo");
        assert_eq!(
            demangle("_ZN3std2io5stdio6_print17h0123456789abcdefE"),
            "std::io::stdio::_print"
        );
        assert_eq!(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
    }

    #[test]
    fn leaves_other_names_alone() {
        for name in ["main", "_Z", "_Reset", "_ZN99short", "ZN3fooE", ""] {
            assert_eq!(demangle(name), name);
        }
    }
}
