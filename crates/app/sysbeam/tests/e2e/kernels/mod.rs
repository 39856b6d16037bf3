//! Kernels that differ, or refuse: their features decide, ptrace steps in, and the remedies work.

mod clock;

use std::fs;
use std::process::Command;

use crate::support::{Guest, Ran, Run, SYSBEAM, Trace, assert_lines, command, program};

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";
const NOTICE: &str = "sysbeam: this trace is made with ptrace, which is many times slower: ";

/// sysbeam in a folder of its own, on what it takes for another kernel.
struct Setting {
    folder: tempfile::TempDir,
    wrapper: Vec<String>,
}

impl Setting {
    fn within(wrapper: &[&str]) -> Setting {
        let wrapper = wrapper.iter().map(|word| word.to_string()).collect();
        Setting { folder: tempfile::tempdir().unwrap(), wrapper }
    }

    /// With a changed copy of the kernel's BTF.
    fn with_btf(change: impl FnOnce(&mut [u8])) -> Setting {
        let mount = format!(r#"mount --bind btf {KERNEL_BTF} && exec "$@""#);
        let setting = Setting::within(&["unshare", "-m", "sh", "-c", &mount, "sh"]);
        let mut btf = fs::read(KERNEL_BTF).unwrap();
        change(&mut btf);
        fs::write(setting.folder.path().join("btf"), btf).unwrap();
        setting
    }

    /// Both names have the same length.
    fn with_renamed(name: &str, new: &str) -> Setting {
        let whole = format!("\0{name}\0");
        Setting::with_btf(|btf| {
            let at = btf.windows(whole.len()).position(|it| it == whole.as_bytes()).unwrap();
            btf[at + 1..][..name.len()].copy_from_slice(new.as_bytes());
        })
    }

    /// With a seccomp filter that answers one command of `bpf` as a security module does.
    fn denying(bpf_command: u32) -> Setting {
        Setting::within(&[&program("denies_bpf"), &bpf_command.to_string()])
    }

    fn sysbeam(&self, line: &str) -> Command {
        let mut sysbeam = command("env", &[]);
        sysbeam.args(&self.wrapper).arg(SYSBEAM).args(line.split(' ')).current_dir(&self.folder);
        sysbeam
    }

    /// Asserts that `cause` leads to ptrace with one line, or to one error that harms no file.
    #[track_caller]
    fn assert_refuses_bpf(&self, cause: &str) {
        let ran = self.sysbeam("-e write echo once").succeed();
        assert_fell_back(&ran, cause);
        assert_lines(&ran.stderr, &[r#"write\(.*"once\\n", count: 5\) = 5$"#]);

        let kept = self.folder.path().join("kept");
        fs::write(&kept, "precious").unwrap();
        for options in ["--backend bpf", "strace --backend bpf", "trace record -F min", "--sched"] {
            let ran = self.sysbeam(&format!("{options} -o kept echo ran")).run().with_status(1);
            let is_clear = ran.stderr.contains(cause) && ran.stderr.lines().count() == 1;
            assert!(is_clear && ran.stdout.is_empty(), "{options}: {ran:?}");
            assert_eq!(fs::read_to_string(&kept).unwrap(), "precious", "{options}");
        }
    }
}

#[track_caller]
fn assert_fell_back(ran: &Ran, cause: &str) {
    let told: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with(NOTICE)).collect();
    assert!(told.len() == 1 && told[0].contains(cause) && ran.stdout == "once\n", "{ran:?}");
}

#[test]
fn neither_the_release_nor_the_names_of_rhel_9_keep_bpf_from_tracing() {
    let old_release = Setting::within(&["setarch", "--uname-2.6"]);
    for setting in [old_release, Setting::with_renamed("group_exec_task", "group_exit_task")] {
        let ran = setting.sysbeam("trace --backend bpf true").succeed();
        assert_lines(&ran.stderr, &[r"exit_group\(\) = \?"]);
        assert_lines(&setting.sysbeam("doctor").succeed().stdout, &["^ok +source .* gets BPF$"]);
    }
}

#[test]
fn the_lock_of_the_ring_decides_on_tracepoints_that_fire_inside_it() {
    let line = "--no-syscalls -e lock:contention_end true";
    let has_resilient_lock =
        fs::read(KERNEL_BTF).unwrap().windows(14).any(|it| it == b"\0rqspinlock_t\0");
    let ran = Setting::within(&["setarch", "--uname-2.6"]).sysbeam(line).run();
    ran.with_status(if has_resilient_lock { 0 } else { 2 });
    let ran = Setting::with_renamed("bpf_ringbuf", "bpf_ringbug").sysbeam(line).run();
    assert_lines(&ran.with_status(2).stderr, &["use lock:contention_begin"]);
}

#[test]
fn a_kernel_that_is_too_old_or_too_new_gets_ptrace() {
    Setting::with_renamed("BPF_FUNC_loop", "BPF_FUNC_pool")
        .assert_refuses_bpf("lacks the helper bpf_loop; boot Linux 6.1 or later");
    Setting::with_renamed("self_exec_id", "self_exec_no")
        .assert_refuses_bpf("no field task_struct.self_exec_id");
    let new_kind = Setting::with_btf(|btf| {
        let word = |at: usize| u32::from_ne_bytes(btf[at..at + 4].try_into().unwrap()) as usize;
        // After the header and the offset of the types, the first type's kind.
        btf[word(4) + word(8) + 7] = 31;
    });
    new_kind.assert_refuses_bpf("a kind of type (31) that sysbeam does not know");
    let doctor = new_kind.sysbeam("doctor").run().with_status(1).stdout;
    assert_lines(&doctor, &[r"^MISSING BPF programs .*\(31\)", "^ok +source .* gets ptrace"]);
}

#[test]
fn a_policy_that_denies_any_step_of_loading_gets_ptrace() {
    let (make_map, load_program, attach) = (0, 5, 17);
    for step in [make_map, load_program, attach] {
        Setting::denying(step).assert_refuses_bpf("seccomp filter or a security module");
    }
}

#[test]
fn every_command_comes_out_right_after_the_fallback() {
    let setting = Setting::denying(5);
    let run = |line: &str| {
        let ran = setting.sysbeam(&format!("{line} echo once")).succeed();
        assert_fell_back(&ran, "security module");
        ran.stderr
    };
    let summary = run("-v -s -e write");
    assert_lines(&summary, &["with ptrace, filters and summaries", r"^ +write +1 +0 "]);
    assert!(!summary.contains("in the kernel"), "{summary}");
    assert_lines(&run("strace -c"), &[r" 1 +write$"]);

    let replaced = setting.folder.path().join("replaced");
    fs::write(&replaced, "old\n".repeat(9999)).unwrap();
    setting.sysbeam("--json -e write --filter count==5 -o replaced echo once").succeed();
    assert_eq!(Trace::parse(&fs::read_to_string(&replaced).unwrap()).calls("write").len(), 1);

    run("trace record");
    assert_lines(&setting.sysbeam("-i perf.data").succeed().stderr, &[r#"write\(.*"once\\n""#]);

    let mut detached = setting.sysbeam("strace -D -e write echo once").start();
    assert_eq!(detached.finish().with_status(0).stdout, "once\n");
    crate::support::wait_until("the tracer", || detached.stderr().contains("+++ exited with 0"));
    assert_lines(&detached.stderr(), &[r#"^write\(1, "once\\n", 5\)"#]);
}

#[test]
fn root_without_capabilities_is_not_sent_to_sudo() {
    let contained = Setting::within(&["setpriv", "--bounding-set=-all"]);
    let ran = contained.sysbeam("echo once").succeed();
    assert_fell_back(&ran, "--cap-add PERFMON --cap-add BPF");
    assert!(!contained.sysbeam("doctor").run().stdout.contains("sudo"));
}

/// Each step changes the machine, the last two for good. `try NAME COMMAND` keeps what it says.
const REFUSALS: &str = r#"
try() { "${@:2}" >"$1" 2>&1 && echo "status 0" >>"$1" || echo "status $?" >>"$1"; }
nobody="setpriv --reuid=65534 --regid=65534 --clear-groups"
capable="$nobody --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon"
chmod 777 .

sysctl -q kernel.perf_event_paranoid=3
try paranoid $capable ./sysbeam --no-syscalls -F min true
try paranoid_doctor $capable ./sysbeam doctor
$(grep -o 'sysctl [^`]*' paranoid)
try paranoid_mended $capable ./sysbeam --no-syscalls -F min true

try tracefs $capable ./sysbeam --no-syscalls -e sched:sched_process_exec true
sh -c "$(grep -o 'mount -t [^`]*' tracefs | sed s/GID/65534/)"
try tracefs_mended $capable ./sysbeam --no-syscalls -e sched:sched_process_exec true

sysctl -q kernel.yama.ptrace_scope=2
try yama_2 $nobody ./sysbeam true
try yama_2_mended ./sysbeam --backend ptrace -e exit_group true

mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
try lockdown ./sysbeam -e exit_group true
try lockdown_bpf ./sysbeam --backend bpf true
try lockdown_doctor ./sysbeam doctor
umount /sys/kernel/security
try lockdown_unseen ./sysbeam -e exit_group true

sysctl -q kernel.yama.ptrace_scope=3
try yama_3 ./sysbeam true
try yama_3_doctor ./sysbeam doctor
"#;

fn check_refusals(guest: &Guest) {
    let paranoid = "perf_event_paranoid is 3, .*CAP_SYS_ADMIN";
    let lockdown = "locked down .*boot with lockdown=integrity$";
    let fallback = format!("^{NOTICE}.*{lockdown}");
    let yama = "ptrace_scope is 3, which forbids ptrace to root too";
    let (exit, passed, failed) = (r"exit_group\(\) = \?", "^status 0$", "^status 1$");
    let expected: [(&str, &[&str]); 13] = [
        ("paranoid", &[paranoid, failed]),
        ("paranoid_doctor", &[&format!("^MISSING perf events .*{paranoid}"), "gets BPF", passed]),
        ("paranoid_mended", &["minfault", passed]),
        ("tracefs", &["cannot open tracefs", failed]),
        ("tracefs_mended", &[r"sched:sched_process_exec\(", passed]),
        ("yama_2", &["ptrace_scope is 2, .*sudo", failed]),
        ("yama_2_mended", &[exit, passed]),
        ("lockdown", &[&fallback, exit, passed]),
        ("lockdown_bpf", &[lockdown, failed]),
        ("lockdown_doctor", &[&format!("^MISSING kernel .*{lockdown}"), "gets ptrace", failed]),
        ("lockdown_unseen", &[&fallback, exit, passed]),
        ("yama_3", &[yama, lockdown, failed]),
        ("yama_3_doctor", &[&format!("^MISSING ptrace .*{yama}"), "^MISSING source", failed]),
    ];
    for (name, lines) in expected {
        assert_lines(&guest.read(name), lines);
    }
    assert!(!guest.read("yama_3").contains("sudo"));
    assert_eq!(guest.read("lockdown_bpf").lines().count(), 2);
}

/// One script for both, since each changes the machine for good.
#[test]
fn times_follow_the_clock_and_refusals_get_remedies_that_work_on_linux_6_12() {
    let guest = Guest::new();
    guest.add(program("clock_step")).run_last("6.12", &[clock::STEPS, REFUSALS].concat());
    clock::check_steps(&guest);
    check_refusals(&guest);
}
