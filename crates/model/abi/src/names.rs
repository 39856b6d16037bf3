//! Names of error numbers, signals and ioctl requests.

use std::sync::{LazyLock, OnceLock};

use crate::{Abi, Name};

/// The highest number that a failed call returns, negated.
pub const MAX_ERRNO: i64 = 4095;
/// The highest signal number.
pub const MAX_SIGNAL: u32 = 64;
const FIRST_REALTIME_SIGNAL: u32 = 32;

/// The rows of a generated table, each split into its columns.
pub(crate) fn rows(table: &'static str) -> impl Iterator<Item = std::str::Split<'static, char>> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t'))
}

/// An error number's name and meaning.
#[derive(Clone, Copy, Debug)]
pub struct Errno {
    pub name: &'static str,
    pub number: u32,
    /// Empty for those that the kernel means to keep to itself.
    pub message: &'static str,
}

impl Errno {
    /// Whether it only says that a signal interrupted the call, which may then restart.
    pub fn is_restart(&self) -> bool {
        self.message.is_empty() && self.name.starts_with("ERESTART")
    }
}

static ERRNOS: LazyLock<Vec<Errno>> = LazyLock::new(|| {
    let mut all: Vec<Errno> = rows(include_str!("../generated/errno.tsv"))
        .filter_map(|mut row| {
            Some(Errno {
                name: row.next()?,
                number: row.next()?.parse().ok()?,
                message: row.next().unwrap_or(""),
            })
        })
        .collect();
    all.sort_by_key(|errno| errno.number);
    all
});

/// The error with this number.
pub fn errno(number: u32) -> Option<&'static Errno> {
    ERRNOS.binary_search_by_key(&number, |errno| errno.number).ok().map(|at| &ERRNOS[at])
}

/// Every error, by rising number.
pub fn errnos() -> &'static [Errno] {
    &ERRNOS
}

static SIGNALS: LazyLock<Vec<Option<&'static str>>> = LazyLock::new(|| {
    let mut names = vec![None; MAX_SIGNAL as usize + 1];
    for mut row in rows(include_str!("../generated/signals.tsv")) {
        if let (Some(name), Some(Ok(number))) = (row.next(), row.next().map(str::parse::<usize>)) {
            names[number] = Some(name);
        }
    }
    for number in FIRST_REALTIME_SIGNAL..=MAX_SIGNAL {
        names[number as usize] = Some(match number - FIRST_REALTIME_SIGNAL {
            0 => "SIGRTMIN",
            offset => format!("SIGRT_{offset}").leak(),
        });
    }
    names
});

/// The name of a signal: `SIGINT`, or `INT` for short.
pub fn signal(number: u64) -> Option<Name> {
    let full = (*SIGNALS.get(usize::try_from(number).ok()?)?)?;
    Some(Name { full, short: &full["SIG".len()..] })
}

/// The number of the signal called `INT` or `SIGINT`, in either case.
pub fn signal_number(name: &str) -> Option<u32> {
    (1..=MAX_SIGNAL).find(|&number| {
        signal(number.into()).is_some_and(|known| {
            known.full.eq_ignore_ascii_case(name) || known.short.eq_ignore_ascii_case(name)
        })
    })
}

/// Every ioctl request of the UAPI headers, by rising number.
pub fn all_ioctl_requests(abi: Abi) -> &'static [(u32, &'static str)] {
    type Requests = Vec<(u32, &'static str)>;
    static TABLES: [OnceLock<Requests>; Abi::ALL.len()] =
        [const { OnceLock::new() }; Abi::ALL.len()];
    TABLES[abi as usize].get_or_init(|| {
        let mut all: Requests = rows(include_str!("../generated/ioctls.tsv"))
            .filter_map(|mut row| {
                let name = row.next()?;
                Some((row.nth(abi as usize)?.parse().ok()?, name))
            })
            .collect();
        all.sort_unstable();
        all
    })
}

/// The names that the UAPI headers give to an ioctl request: drivers share numbers.
pub fn ioctl_requests(abi: Abi, request: u32) -> impl Iterator<Item = &'static str> {
    let table = all_ioctl_requests(abi);
    let first = table.partition_point(|&(number, _)| number < request);
    table[first..].iter().take_while(move |&&(number, _)| number == request).map(|&(_, name)| name)
}
