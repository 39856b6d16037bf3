//! Any filter is compiled, for calls and for events, or gets a message that points at its mistake.

use std::sync::LazyLock;

use sysbeam_abi::Abi;
use sysbeam_filter::{CallFilter, Criteria, Expression, field_tests};
use sysbeam_plan::Selection;

use crate::assert_points;

/// Between them they have every kind of argument.
static CALLS: LazyLock<Selection> =
    LazyLock::new(|| Selection::parse("openat,write,mmap,connect,kill,fcntl,execve").unwrap());

pub fn run(input: &[u8]) {
    let expression = match Expression::parse(&String::from_utf8_lossy(input)) {
        Ok(expression) => expression,
        Err(mistake) => return assert_points(&mistake),
    };
    if let Err(mistake) = field_tests(&expression, "major-faults", None) {
        assert_points(&mistake);
    }
    let criteria =
        Criteria { expressions: vec![(CALLS.clone(), expression)], ..Criteria::default() };
    match CallFilter::new(criteria, CALLS.clone(), Abi::HOST) {
        Ok(filter) => _ = filter.sieve(),
        Err(mistake) => assert_points(&mistake),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::texts(&[
        "fd == 2 && count > 100",
        r#"!(comm ~ "sh*[!a-c]?" || comm != 'é\n') && cpu <= 0x1f"#,
        "flags & (O_WRONLY | O_RDWR) || mode == 0644 || dfd == AT_FDCWD",
        r#"filename ~ "/etc/**/[^x]*.conf" || buf == "GET \"""#,
        "duration > 1.5ms || errno == ENOSPC || ret < -1 || ret == -ENOENT",
        "sig == SIGKILL && pid >= 18446744073709551615 && common_pid & -9223372036854775808",
    ])
}
