//! A name is the one that held at the call, in the socket's namespace.

use regex_lite::Regex;

use super::fetched;
use crate::support::{Run, assert_lines, program, sysbeam};

const BACKENDS: [&str; 2] = ["--backend=bpf", "--backend=ptrace"];

fn indexes(trace: &str) -> Vec<&str> {
    let index = Regex::new(r"(?:sin6_scope_id|ifi_index)(?:=|: )([^,}]+)").unwrap();
    index.captures_iter(trace).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn an_interface_is_named_through_renames_and_namespaces() {
    let subject = program("interfaces");
    let named = |name: &str| format!("if_nametoindex(\"{name}\")");
    let [lo, first, second] = ["lo", "first", r#"a\"<b"#].map(named);
    let expected = [&lo, &first, &first, &lo, &second, &first, "77", "1", &second, "1"];
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("perf.data");
    let file = file.to_str().unwrap();
    for backend in BACKENDS {
        let live = sysbeam(&["strace", backend, "-e", "connect,sendto", &subject]).succeed().stderr;
        assert_eq!(indexes(&live), expected, "{backend}: {live}");

        sysbeam(&["trace", "record", backend, "-o", file, &subject]).succeed();
        let replay = |style| sysbeam(&[style, "--input", file, "-e", "connect,sendto", "-o", "-"]);
        assert_eq!(indexes(&replay("strace").succeed().stdout), expected, "{backend}");
        let perf = replay("trace").succeed().stdout;
        assert_eq!(indexes(&perf)[3..5], ["1<lo>", r#"1<a\"\74b>"#], "{perf}");
        let json = replay("trace").arg("--json").succeed().stdout;
        assert!(json.contains(r#""sin6_scope_id":1}"#) && !json.contains("first"), "{json}");
    }
}

#[test]
fn a_recording_has_only_the_interfaces_that_show() {
    let folder = tempfile::tempdir().unwrap();
    let record = format!(
        "ip link add unshown type bridge; ip link set lo name shown
        exec {} trace record -o perf.data -e sendmsg ip link set shown up",
        crate::support::SYSBEAM
    );
    crate::support::command("unshare", &["-n", "sh", "-ec", &record])
        .current_dir(&folder)
        .succeed();
    let file = std::fs::read(folder.path().join("perf.data")).unwrap();
    assert!(!file.windows(7).any(|bytes| bytes == b"unshown"));
    let replay = sysbeam(&["strace", "--input", "perf.data"]).current_dir(&folder).succeed().stderr;
    assert!(indexes(&replay).contains(&r#"if_nametoindex("shown")"#), "{replay}");
}

#[test]
fn a_generic_family_shows_by_its_specification_except_in_straces_style() {
    let script = format!("exec {} -k lo >/dev/null", fetched("ethtool", "ethtool"));
    let folder = tempfile::tempdir().unwrap();
    for backend in BACKENDS {
        let in_folder = |words: &[&str]| sysbeam(words).current_dir(&folder).succeed().stdout;
        let record = ["trace", "record", backend, "-o", "perf.data", "-e", "sendto,recvmsg"];
        in_folder(&[&record[..], &["unshare", "-n", "sh", "-c", &script]].concat());
        assert_lines(
            &in_folder(&["strace", "--input", "perf.data", "-o", "-"]),
            &[
                r"sendto\(.*nlmsg_type=ethtool, .*\{cmd=0xb, version=1\}, .*nla_type=NLA_F_NESTED\|0x1\}.*",
            ],
        );
        assert_lines(
            &in_folder(&["trace", "--input", "perf.data", "-o", "-"]),
            &[
                r#".*nlmsg_type: ethtool, .*\{cmd: FEATURES_GET, version: 1\}, .*DEV_NAME\}, "lo"\].*"#,
            ],
        );
        assert_lines(
            &in_folder(&["trace", "--input", "perf.data", "--json", "-o", "-"]),
            &[
                r#".*"cmd":"ETHTOOL_MSG_FEATURES_GET_REPLY".*"ETHTOOL_A_HEADER_DEV_INDEX"\},"value":1\}.*"#,
            ],
        );
    }
}
