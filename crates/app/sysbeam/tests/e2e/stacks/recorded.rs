//! Stacks in recordings, and flame graphs of them.

use super::*;

fn output(folder: &tempfile::TempDir, line: &str) -> String {
    sysbeam(&Vec::from_iter(line.split(' '))).current_dir(folder).succeed().stdout
}

#[test]
fn samples_with_copies_of_the_stack_are_unwound_here_and_by_perf() {
    let folder = tempfile::tempdir().unwrap();
    let options = "record --no-bpf-event -e syscalls:sys_enter_getppid --call-graph dwarf";
    output(&folder, &format!("{options} {}", optimised()));
    let perf = command("perf", &["script", "-F", "ip,sym"]).current_dir(&folder).succeed().stdout;
    for shown in [output(&folder, "script -F ip,sym"), perf] {
        assert_lines(&shown, &[" inner$", " middle$", " outer$", " main$"]);
    }
    assert_lines(&output(&folder, "report -g"), &["main;outer;middle;inner;"]);
    let folded = r"^chain;_start;.*;main;outer;middle;inner;\w*getppid.* 1$";
    assert_lines(&output(&folder, "report --folded"), &[folded]);
    assert!(output(&folder, "report --flamegraph").contains("<title>middle (1 events, 100.00%)"));
}

#[test]
fn calls_weigh_their_time_and_need_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("a;<b>");
    command("cp", &[&compile("stacks/chain.c", &["-g", "-O2"])]).arg(&program).succeed();
    output(&folder, "trace record -e read --call-graph dwarf ./a;<b>");
    std::fs::remove_file(program).unwrap();
    let trace = Trace::of(&["-i", folder.path().join("perf.data").to_str().unwrap()]);
    let call = trace.last("read");
    assert_eq!(in_file(call, "chain.c"), marked("chain.c"));
    let folded =
        format!(r"^a:<b>;.*;main;outer;inner;folded_in;.*;read\(\) {}$", call["duration_ns"]);
    assert_lines(&output(&folder, "report --folded --weight calls"), &[&folded]);
    let svg = output(&folder, "report --flamegraph --weight calls");
    assert!(svg.contains("a:&lt;b&gt;") && !svg.contains("<b>"));
    let refused = sysbeam(&["report", "--folded"]).current_dir(&folder).run().with_status(1);
    assert_lines(&refused.stderr, &["add --weight calls"]);
}
