//! Builds the C programs that the tests trace.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Run, command};

/// Builds `tests/<source>`, or finds it built. The program has the source's name, which is
/// its `comm`, and lies where every user can run it.
pub fn compile(source: &str, flags: &[&str]) -> String {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(source);
    let neighbours =
        fs::read_dir(source.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let mut inputs: Vec<_> = neighbours
        .filter(|path| path.extension() == Some("h".as_ref()) || *path == source)
        .collect();
    inputs.sort();
    let mut hasher = DefaultHasher::new();
    (inputs.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>(), flags)
        .hash(&mut hasher);

    let folder =
        std::env::temp_dir().join(format!("sysbeam-test-programs/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join(".lock")).unwrap();
    lock.lock().unwrap();
    let program = folder.join(source.file_stem().unwrap());
    if !program.exists() {
        let draft = folder.join(".draft");
        command("gcc", &["-O1", "-pthread", "-Wno-unused-result"])
            .arg(&source)
            .args(flags)
            .arg("-o")
            .arg(&draft)
            .succeed();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(draft, &program).unwrap();
    }
    program.into_os_string().into_string().unwrap()
}

/// Builds `tests/programs/<name>.c`.
pub fn program(name: &str) -> String {
    compile(&format!("programs/{name}.c"), &[])
}
