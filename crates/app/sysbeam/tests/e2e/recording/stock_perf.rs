//! Stock perf reads what sysbeam writes, and sysbeam what perf writes.

use super::*;

/// The header without the lines in which sysbeam means to differ.
fn header(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !has_line(line, "^# (captured on|build id|bpf_prog_info)")).collect()
}

#[track_caller]
fn assert_both_read_alike(folder: &Folder) {
    for line in ["script", "script --ns -F comm,pid,tid,cpu,time,event", "report --stats"] {
        let theirs = folder.perf(line);
        assert!(theirs.stdout.lines().count() > 5, "{theirs:?}");
        assert_eq!(folder.output(line), theirs.stdout, "{line}");
    }
    let line = "report --header-only -I";
    assert_eq!(header(&folder.output(line)), header(&folder.perf(line).stdout));
}

#[test]
fn perf_reads_recorded_calls() {
    let folder = Folder::new();
    for options in ["-z", "--string-limit 1M"] {
        folder
            .sysbeam(&format!("trace record {options} sh -c"))
            .arg(format!("{}; :", steady()))
            .succeed();
        assert_both_read_alike(&folder);
        let trace = folder.perf("trace -i perf.data").stderr;
        assert_lines(&trace, &[r"steady/\d+ write\(fd: 3, buf: 0x[0-9a-f]+, count: 17\) += 17"]);
        let report = folder.perf("report --stdio --sort comm");
        assert!(has_line(&report.stdout, "%  steady") && report.stderr.is_empty(), "{report:?}");
    }
    let listing = folder.perf("report --header-only -I").stdout;
    let expected = "hostname|os release|perf version|arch|nrcpus online|total memory|cmdline|event|sibling|CPU 0: Core|\
                    node0 meminfo|pmu mappings|CPU cache|time of first sample|memory nodes";
    assert_lines(&listing, &expected.split('|').collect::<Vec<_>>());
    assert_lines(&folder.perf("buildid-list").stdout, &[r"^[0-9a-f]{40} \[kernel.kallsyms\]"]);
}

#[test]
fn perf_reads_what_was_recorded_through_ptrace_which_knows_no_cpu() {
    let folder = Folder::new();
    folder.output(&format!("trace record --backend ptrace {}", dd(3)));
    assert_both_read_alike(&folder);
    assert_lines(&folder.perf("report --stdio --sort comm").stdout, &["%  dd"]);
    assert_eq!(folder.perf("trace -i perf.data").stderr.matches(" write(").count(), 3);
    assert!(folder.output("script").contains(" [-01] "));
    assert!(!folder.output("script --json").contains("\"cpu\""));
}

#[test]
fn perf_reads_recorded_tracepoints_and_pipes() {
    let folder = Folder::new();
    folder.output(&format!("record -e sched:sched_process_*,raw_syscalls:sys_exit {}", dd(3)));
    assert_both_read_alike(&folder);
    for line in ["trace record", "trace record -z", "record -e raw_syscalls:*"] {
        let script = format!("$SYSBEAM {line} -o - {} | tee piped.data | perf script -i -", dd(3));
        let theirs = folder.shell(&script).succeed().stdout;
        assert_eq!(theirs.matches("sys_enter: NR 1 ").count(), 3, "{line}");
        assert_eq!(folder.output("script -i piped.data"), theirs);
    }
}

#[test]
fn sysbeam_reads_perfs_recordings() {
    let folder = Folder::new();
    for line in ["record -z -e raw_syscalls:* -e sched:sched_process_exec", "trace record"] {
        folder.perf(&format!("{line} --no-bpf-event {}", dd(3)));
        assert_both_read_alike(&folder);
        let trace = Trace::parse(&folder.output("trace -i perf.data --json -o -"));
        let writes = trace.calls("write");
        assert_eq!(
            (writes.len(), &writes[0]["ret"], &writes[0]["comm"]),
            (3, &1.into(), &"dd".into())
        );
        assert!(writes[0]["args"]["buf"]["address"].is_string(), "{writes:?}");
        assert_eq!(trace.of_type("exit")[0]["code"], 0);
        let execs =
            trace.of_type("event").iter().any(|it| it["fields"]["filename"] == "/usr/bin/dd");
        assert_eq!(execs, line.contains("sched"));
    }
}

#[test]
fn script_selects_as_perf_does() {
    let folder = Folder::new();
    folder.sysbeam("trace record sh -c").arg(format!("{}; :", dd(3))).succeed();
    let all = folder.output("script --comms dd --ns -F tid,cpu,time");
    let lines: Vec<Vec<&str>> = all
        .lines()
        .map(|line| line.split([' ', '[', ']', ':']).filter(|it| !it.is_empty()).collect())
        .collect();
    let (tid, cpu, span) = (
        lines[0][0],
        lines[0][1].parse::<u32>().unwrap(),
        format!("{},{}", lines[3][2], lines[9][2]),
    );
    for filter in [
        "--comms dd".into(),
        format!("--pid {tid}"),
        format!("--tid {tid}"),
        format!("--cpu {cpu}"),
        format!("--time {span}"),
    ] {
        let line = format!("script {filter} -F -cpu,+pid");
        assert_eq!(folder.output(&line), folder.perf(&line).stdout, "{line}");
    }
    assert_eq!(folder.output(&format!("script --time {span}")).lines().count(), 7);
    let trace = Trace::parse(&folder.output("script --json --comms dd"));
    assert_eq!(
        trace
            .of_type("event")
            .iter()
            .filter(|it| it["fields"]["id"] == 1 && it["fields"]["ret"] == 1)
            .count(),
        3
    );
    assert!(
        folder.sysbeam("script -F addr").run().with_status(1).stderr.contains("do not hold it")
    );
}
