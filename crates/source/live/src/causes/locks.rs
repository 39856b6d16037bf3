//! The file locks that stand in a waiter's way, from `/proc/locks`.

use std::ops::RangeInclusive;

#[derive(PartialEq)]
pub struct Lock<'a> {
    /// Without its number.
    pub line: &'a str,
    /// `POSIX`, `OFDLCK` or `FLOCK`.
    pub kind: &'a str,
    pub owner: &'a str,
    is_awaited: bool,
    is_exclusive: bool,
    file: &'a str,
    bytes: RangeInclusive<u64>,
}

impl<'a> Lock<'a> {
    fn parse(line: &'a str) -> Option<Lock<'a>> {
        let line = line.split_once(": ")?.1.trim_start();
        let (is_awaited, line) = line.strip_prefix("-> ").map_or((false, line), |it| (true, it));
        let [kind @ ("POSIX" | "OFDLCK" | "FLOCK"), _, mode, owner, file, first, last] =
            Vec::from_iter(line.split_whitespace())[..]
        else {
            return None;
        };
        let bytes = first.parse().ok()?..=last.parse().unwrap_or(u64::MAX);
        Some(Lock { line, kind, owner, is_awaited, is_exclusive: mode == "WRITE", file, bytes })
    }

    fn hinders(&self, wanted: &Lock) -> bool {
        let is_own = self.kind == "POSIX" && (self.kind, self.owner) == (wanted.kind, wanted.owner);
        !self.is_awaited
            && !is_own
            && self.file == wanted.file
            && (self.kind == "FLOCK") == (wanted.kind == "FLOCK")
            && (self.is_exclusive || wanted.is_exclusive)
            && self.bytes.start() <= wanted.bytes.end()
            && wanted.bytes.start() <= self.bytes.end()
    }
}

/// None unless `waiter` waits for one thing on that inode: its threads cannot be told apart.
pub fn in_the_way<'a>(locks: &'a str, waiter: &str, inode: &str) -> Option<Vec<Lock<'a>>> {
    let all = || {
        locks.lines().filter_map(Lock::parse).filter(|it| it.file.rsplit(':').next() == Some(inode))
    };
    let mut requests = all().filter(|lock| lock.is_awaited && lock.owner == waiter);
    let wanted = requests.next()?;
    requests
        .all(|other| other == wanted)
        .then(|| all().filter(|lock| lock.hinders(&wanted)).collect())
}

#[test]
fn every_lock_that_conflicts_is_in_the_way_and_no_other() {
    let locks = "1: POSIX  ADVISORY  READ 1 08:01:99 0 9
1: -> POSIX  ADVISORY  WRITE 61 08:01:99 5 20
1:  -> POSIX  ADVISORY  READ 62 08:01:99 0 EOF
2: POSIX  ADVISORY  READ 2 08:01:99 20 29
3: POSIX  ADVISORY  WRITE 3 08:01:99 30 EOF
4: POSIX  ADVISORY  READ 61 08:01:99 5 6
5: FLOCK  ADVISORY  WRITE 5 08:01:99 0 EOF
6: POSIX  ADVISORY  WRITE 6 08:01:98 0 EOF";
    let owners =
        |waiter| Vec::from_iter(in_the_way(locks, waiter, "99").unwrap().iter().map(|it| it.owner));
    assert_eq!((owners("61"), owners("62")), (vec!["1", "2"], vec!["3"]));
}
