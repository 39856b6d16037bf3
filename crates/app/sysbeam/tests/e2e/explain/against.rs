//! `--against`

use super::*;

const SCRIPT: &str =
    "t=$(mktemp -d); echo $$ >$t/pid.$$; sort settings >$t/a & sort settings >$t/b; wait; rm -r $t
    if grep -q fast settings; then cat data; else ls data; fi";

fn differences(folder: &Path) -> String {
    record(folder, "bad", &[], SCRIPT);
    let report = explained_in(folder, &["-i", "bad", "--against", "good"]);
    // A busy machine can stretch any run.
    let findings =
        items(&report["findings"]).iter().map(told).filter(|it| !it.starts_with("differs: time"));
    Vec::from_iter(findings).join("\n")
}

#[test]
fn runs_part_at_the_cause_and_not_at_ids_or_temporary_names() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, write) =
        (folder.path(), |name, text| std::fs::write(folder.path().join(name), text).unwrap());
    write("settings", "fast");
    write("data", "");
    record(folder, "good", &[], SCRIPT);
    assert_eq!(differences(folder), "");

    write("settings", "slow");
    let expected = [
        "^differs: the runs first part at .*: sort: read settings: other content",
        "^differs: results",
        "^grep exited with 1; in the good run it exited with 0",
        "^differs: programs",
        "^run .*/ls data, only in this run",
        "^run .*/cat data, only in the good run",
    ];
    assert_lines(&differences(folder), &expected);

    write("settings", "fast");
    std::fs::remove_file(folder.join("data")).unwrap();
    assert_lines(
        &differences(folder),
        &["first part .*: cat: open data: ENOENT; in the good run: ok$"],
    );
}

#[test]
fn real_builds_and_servers_part_where_the_fault_is() {
    let pairs = [
        (
            "fault_nginx_forbidden",
            "healthy_nginx",
            "open /srv/www/index.html: EACCES; in the good run: ok",
        ),
        (
            "fault_nginx_upstream_down",
            "healthy_nginx",
            "connect to 127.0.0.1:9000 .ECONNREFUSED., only in this run",
        ),
        ("fault_make_missing_header", "healthy_make", "greet.h: ENOENT; in the good run: ok"),
    ];
    for (bad, good, line) in pairs {
        assert_lines(
            &sysbeam(&["explain", "-i", &recording(bad), "--against", &recording(good)])
                .succeed()
                .stdout,
            &[line],
        );
    }
}
