use std::{env, fs, io};

fn main() -> io::Result<()> {
    let (mut variants, mut arms) = (String::new(), String::new());
    for name in ["records", "counts", "why", "killer", "membership"] {
        let header = format!("include/{name}.h");
        sysbeam_cheader::generate(&header, &format!("{name}.rs"))?;
        let text = fs::read_to_string(header)?;
        let first_words = text.lines().filter_map(|line| line.split_whitespace().next());
        for kind in first_words.filter_map(|word| word.strip_prefix("RECORD_")) {
            variants += &format!("{kind}, ");
            arms += &format!("RECORD_{kind} => Kind::{kind}, ");
        }
    }
    // As an enum, a kind that is added to a header does not compile until it is parsed.
    let kinds = format!(
        "#[allow(non_camel_case_types, clippy::upper_case_acronyms)] enum Kind {{ {variants} }}
        #[inline] fn kind_of(number: u16) -> Option<Kind> {{
            Some(match number {{ {arms} _ => return None }})
        }}"
    );
    fs::write(env::var("OUT_DIR").map_err(io::Error::other)? + "/kinds.rs", kinds)
}
