//! Recordings from other machines. They are kept outside the repository, in
//! `../shared/perf-data`; without that folder these tests say so and pass.

use super::*;

fn shared() -> Option<PathBuf> {
    let folder = repository("../shared/perf-data");
    if !folder.is_dir() {
        eprintln!("skipped: {} is absent", folder.display());
    }
    folder.is_dir().then_some(folder)
}

#[test]
fn each_gives_the_samples_and_programs_that_its_sources_list() {
    let Some(shared) = shared() else { return };
    let sources = fs::read_to_string(shared.join("SOURCES.md")).unwrap();
    let rows: Vec<_> =
        sources.lines().filter(|line| has_line(line, r"^\| [\w.-]+\.data \|")).collect();
    assert!(rows.len() >= 12);
    for row in rows {
        let found = |pattern: &str| {
            let captures = regex_lite::Regex::new(pattern).unwrap().captures(row)?;
            captures[1].parse::<usize>().ok()
        };
        let (samples, programs) =
            (found(r"(\d+) \|( error \|)?$").unwrap(), found(r"(\d+) BPF_PROG_INFO"));
        let file = shared.join(words(row)[1]);
        let output = |line: &str| sysbeam(&words(line)).arg("-i").arg(&file).succeed().stdout;
        assert_lines(&output("report --stats"), &[&format!("^ +SAMPLE events: +{samples}  ")]);
        assert_eq!(output("script -G").lines().count(), samples, "{row}");
        assert_lines(&output("report"), &["^# Samples: "]);
        let listed: serde_json::Value = output("report --bpf --json").parse().unwrap();
        assert_eq!(listed.as_array().unwrap().len(), programs.unwrap_or(0), "{row}");
        assert_eq!(
            output("report --header-only -I").matches("\n# bpf_prog_info of id ").count(),
            programs.unwrap_or(0)
        );
    }
}

#[test]
fn programs_that_perf_saved_are_listed_and_dumped() {
    let Some(shared) = shared() else { return };
    let output = |line: &str, file: &str| {
        sysbeam(&words(line)).arg("-i").arg(shared.join(file)).succeed().stdout
    };
    let (x86, arm) = ("quipper-branch_stack_spec.data", "lpd-sleep.compressed.data");
    let first = "^5: tracing  name fentry_blk_account_io_start  tag 530f69190e63cfa0  gpl run_time_ns 96441603 run_cnt 142605$";
    assert_lines(&output("report --bpf", x86), &[first, "^\txlated 112B  jited 72B"]);
    assert_lines(
        &output("report --bpf-dump 243", x86),
        &["_ct_egress:$", "^; const void \\*data = ", r"mov 0xe0\(%rbx\),%r14"],
    );
    assert_lines(
        &output("report --bpf-dump 2", arm),
        &["_hid_tail_call:$", "^; int BPF_PROG", "stp x29, x30"],
    );
}
