//! The netlink messages of real tools, in a network namespace of their own.

use crate::support::{SYSBEAM, command, strace7, trace_together};

const SCRIPT: &str = "sh -ec 'ip link set lo up; ip link add br0 type bridge; ip link add v0 type veth peer name v1
    ip link set v0 master br0 up; ip link set br0 up; ip addr add 192.0.2.1/24 dev br0; ip addr add 2001:db8::1/64 dev br0
    ip route add 198.51.100.0/24 mtu 1400 nexthop via 192.0.2.2 dev br0 onlink nexthop via 192.0.2.3 dev br0 onlink
    ip neigh add 192.0.2.2 lladdr 02:00:00:00:00:02 dev br0; ip link del absent || true
    for shown in link addr route neigh rule ntable netconf addrlabel; do ip $shown; done; tc qdisc; ss -a'";

/// What differs on purpose, as docs/strace.md says, is left out of both lines.
fn comparable(trace: &str) -> Vec<String> {
    let replacements = [
        (r#"if_nametoindex\("lo"\)"#, "1"),
        (r#"if_nametoindex\("br0"\)"#, "2"),
        (r#"if_nametoindex\("v1"\)"#, "3"),
        (r#"if_nametoindex\("v0"\)"#, "4"),
        (r"\[IPSTATS_MIB_\w+\]=|\[\d+ /\* IPSTATS_MIB_\?\?\? \*/\]=", ""),
        // strace 7.2 lacks this name.
        (r"6 /\* ICMP6_MIB_\?\?\? \*/", "ICMP6_MIB_RATELIMITHOST"),
    ];
    let mut text = trace.to_owned();
    for (pattern, replacement) in replacements {
        text = regex_lite::Regex::new(pattern).unwrap().replace_all(&text, replacement).into();
    }
    text.lines().filter(|line| line.contains("nlmsg_len=")).map(str::to_owned).collect()
}

#[test]
fn the_messages_of_ip_tc_and_ss_are_straces() {
    let Some(strace) = strace7() else { return };
    let [theirs, ours] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let options = ["-v", "-ff", "-a1", "-o", "t"];
    let mut starter = command("unshare", &["-n", strace.to_str().unwrap()]);
    let mut joiner = command(SYSBEAM, &["strace"]);
    let run = trace_together(
        starter.args(options).current_dir(&theirs),
        joiner.args(options).current_dir(&ours),
        SCRIPT,
    );
    let [theirs, ours] = [theirs, ours]
        .map(|folder| comparable(&run.threads_in(folder.path()).into_values().collect::<String>()));
    assert!(ours.len() == theirs.len() && ours.len() > 50, "{} and {}", ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
        let [ours, theirs] =
            [ours, theirs].map(|line| &line[same.saturating_sub(80)..line.len().min(same + 120)]);
        assert_eq!(ours, theirs);
    }
}
