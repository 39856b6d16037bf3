//! The messages of real tools, in a network namespace of their own.

use super::{fetched, parting, without_false_names};
use crate::support::{SYSBEAM, command, strace7, trace_together};

const SCRIPT: &str = "ip link set lo up; ip link add br0 type bridge; ip link add v0 type veth peer name v1
    ip link set v0 master br0 up; ip link set br0 up; ip addr add 192.0.2.1/24 dev br0; ip addr add 2001:db8::1/64 dev br0
    ip route add 198.51.100.0/24 mtu 1400 nexthop via 192.0.2.2 dev br0 onlink nexthop via 192.0.2.3 dev br0 onlink
    ip neigh add 192.0.2.2 lladdr 02:00:00:00:00:02 dev br0; ip link del absent
    ip link set v1 mtu 1; ip nexthop add id 7 blackhole; bridge mdb add dev br0 port v0 grp 239.1.1.1 permanent
    for shown in link addr route neigh rule ntable netconf addrlabel nexthop; do ip $shown; done
    ip link xstats type bridge; ip link afstats; bridge fdb; bridge mdb; tc qdisc add dev v1 ingress; tc -s qdisc; ss -aemi
    $nft add table inet t; $nft add chain inet t c; $nft list ruleset; $ethtool v0; $ethtool -k v0";

#[test]
fn the_messages_of_ip_ss_tc_nft_and_ethtool_are_straces() {
    let Some(strace) = strace7() else { return };
    let [theirs, ours] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let options = ["-v", "-ff", "-a1", "-e", "trace=execve,%network", "-o", "t"];
    let mut starter = command("unshare", &["-n", strace.to_str().unwrap()]);
    starter.env("nft", fetched("nftables", "nft")).env("ethtool", fetched("ethtool", "ethtool"));
    let mut joiner = command(SYSBEAM, &["strace"]);
    let run = trace_together(
        starter.args(options).current_dir(&theirs),
        joiner.args(options).current_dir(&ours),
        &format!("sh -c '{SCRIPT}; true'"),
    );
    let [theirs, ours] = [theirs, ours].map(|folder| {
        let threads = run.threads_in(folder.path()).into_values().collect::<String>();
        Vec::from_iter(
            threads.lines().filter(|it| it.contains("nlmsg_len=")).map(without_false_names),
        )
    });
    assert!(ours.len() == theirs.len(), "{} and {}", ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let [ours, theirs] = parting(ours, theirs);
        assert_eq!(ours, theirs);
    }
    for part in [r#"if_nametoindex("br0")"#, "nlmsg_type=ethtool", "NFT_MSG_NEWCHAIN", "TCA_KIND"] {
        assert!(ours.iter().any(|line| line.contains(part)), "no {part}");
    }
}
