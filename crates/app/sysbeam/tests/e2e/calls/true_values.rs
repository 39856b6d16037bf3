//! The values that `sysbeam trace` shows where strace cannot be the judge.

use crate::support::{Run, SYSBEAM, command, program};

#[test]
fn values_are_those_that_the_kernel_took_and_gave() {
    let (folder, subject) = (tempfile::tempdir().unwrap(), program("true_values"));
    for backend in ["--backend=bpf", "--backend=ptrace"] {
        let live = format!("$0 trace {backend} -o trace {subject} {backend}");
        let replay = format!(
            "$0 trace record {backend} -o data {subject} {backend} && $0 trace -i data -o trace"
        );
        for script in [live, replay] {
            let words = ["-n", "sh", "-c", &script, SYSBEAM];
            let pieces = command("unshare", &words).current_dir(&folder).succeed().stdout;
            let trace = std::fs::read_to_string(folder.path().join("trace")).unwrap();
            assert!(pieces.lines().count() > 20, "{pieces}");
            let mut rest = &trace[..];
            let mut is_missing =
                |piece: &&str| rest.find(piece).map(|at| rest = &rest[at..]).is_none();
            let missing = Vec::from_iter(pieces.lines().filter(&mut is_missing));
            assert!(missing.is_empty(), "{script} lacks {missing:#?} in:\n{trace}");
        }
    }
}
