//! Generates Rust from the C headers that own the layouts shared with BPF, in build scripts.
//!
//! The headers keep to a small part of C, one declaration a line: `#define NAME NUMBER`,
//! `enum name { /* u16 */` with explicit values, and structures of fixed-width integers, arrays
//! and other structures. zerocopy refuses a structure with padding, so both sides agree.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs, io};

/// Translates the header at `path` into `$OUT_DIR/<output>`.
pub fn generate(path: &str, output: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed={path}");
    let rust = translate(&fs::read_to_string(path)?)
        .map_err(|line| io::Error::other(format!("{path}: `{line}`")))?;
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join(output), rust)
}

enum Within<'a> {
    Nothing,
    Enum(&'a str),
    Struct,
}

/// The Rust for a header, or the line that could not be translated.
fn translate(header: &str) -> Result<String, &str> {
    let mut rust = String::new();
    let mut within = Within::Nothing;
    for line in header.lines().map(str::trim) {
        let (code, comment) =
            line.split_once("/*").map_or((line, ""), |(code, rest)| (code.trim(), rest));
        let comment = comment.trim_end_matches("*/").trim();
        let words: Vec<&str> = code.split_whitespace().collect();
        let item = match (&within, words.as_slice()) {
            (_, [] | ["*", ..] | ["*/"] | ["#pragma" | "#include", ..]) => continue,
            (Within::Nothing, ["#define", name, value]) => {
                format!("pub const {name}: usize = {value};")
            }
            (Within::Nothing, ["enum", _, "{"]) => {
                within = Within::Enum(comment);
                continue;
            }
            (Within::Nothing, ["struct", name, "{"]) => {
                within = Within::Struct;
                format!("{DERIVES}\npub struct {} {{", camel_case(name))
            }
            (Within::Enum(ty), [name, "=", value @ ..]) => {
                format!("pub const {name}: {ty} = {};", value.join(" ").trim_end_matches(','))
            }
            (Within::Struct, ["struct", ty, name]) => field(&camel_case(ty), name),
            (Within::Struct, [ty, name]) => {
                field(&ty.trim_start_matches('_').replace('s', "i"), name)
            }
            (_, ["};"]) => match std::mem::replace(&mut within, Within::Nothing) {
                Within::Struct => "}".to_owned(),
                _ => continue,
            },
            _ => return Err(line),
        };
        if !comment.is_empty() {
            let _ = writeln!(rust, "#[doc = {comment:?}]");
        }
        let _ = writeln!(rust, "{item}");
    }
    Ok(rust)
}

const DERIVES: &str = "#[repr(C)]\n#[derive(Clone, Copy, Debug, PartialEq, Eq, zerocopy::FromBytes, \
                       zerocopy::IntoBytes, zerocopy::Immutable, zerocopy::KnownLayout)]";

fn field(ty: &str, declarator: &str) -> String {
    let mut parts = declarator.trim_end_matches(';').split('[');
    let name = parts.next().unwrap_or_default();
    let ty = parts
        .rev()
        .fold(ty.to_owned(), |ty, length| format!("[{ty}; {}]", length.trim_end_matches(']')));
    format!("pub {name}: {ty},")
}

fn camel_case(name: &str) -> String {
    name.split('_')
        .filter(|word| !word.is_empty())
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::translate;

    #[test]
    fn translates_each_kind_of_declaration() {
        let rust = translate(
            "#define N 2\nenum kind { /* u16 */\n\tKIND_A = 1 << 2, /* the first */\n};\n\
             struct some_pair {\n\tstruct head_part head;\n\t__s32 grid[N][3];\n};",
        )
        .unwrap();
        for expected in [
            "pub const N: usize = 2;",
            "#[doc = \"the first\"]\npub const KIND_A: u16 = 1 << 2;",
            "pub struct SomePair {\npub head: HeadPart,\npub grid: [[i32; 3]; N],\n}",
        ] {
            assert!(rust.contains(expected), "{expected} is not in {rust}");
        }
    }

    #[test]
    fn refuses_what_it_does_not_understand() {
        assert_eq!(
            translate("struct a {\n\tunsigned int bits : 3;\n};"),
            Err("unsigned int bits : 3;")
        );
    }
}
