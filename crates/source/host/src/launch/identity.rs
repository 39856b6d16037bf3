//! Users by name or number.
//!
//! libc's own lookups load the machine's NSS modules, which can crash a static binary that was
//! built with another libc. So `getent` is asked, and where there is none the files are read.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use crate::Error;

/// A user with their groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&id| id != u32::MAX)
}

/// What `getent` prints, unless that is nothing.
fn getent(database: &str, key: &str) -> Option<String> {
    if key.starts_with('-') {
        return None;
    }
    let mut command = Command::new("getent");
    command.args([database, key]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut bytes) = (command.spawn().ok()?, Vec::new());
    let read = child.stdout.take().map(|mut pipe| pipe.read_to_end(&mut bytes));
    // This fails where SIGCHLD is ignored, so the output alone decides.
    let _ = child.wait();
    (read?.ok()? > 0).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn file(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The name, user id and group id in the line of `passwd` for a name, or else for a number.
fn account<'a>(passwd: &'a str, key: &str) -> Option<(&'a str, u32, u32)> {
    let mut accounts = passwd.lines().filter_map(|line| {
        let mut fields = line.split(':');
        Some((fields.next()?, number(fields.nth(1)?)?, number(fields.next()?)?))
    });
    let by_name = accounts.clone().find(|(name, ..)| *name == key);
    by_name.or_else(|| accounts.find(|(_, uid, _)| Some(*uid) == number(key)))
}

/// The groups that list `name` as a member, in the text of /etc/group.
fn memberships(group: &str, name: &str) -> Vec<u32> {
    let ids = group.lines().filter_map(|line| {
        let mut fields = line.split(':').skip(2);
        let (id, members) = (number(fields.next()?)?, fields.next()?);
        members.split(',').any(|member| member == name).then_some(id)
    });
    ids.collect()
}

fn groups_of(name: &str, primary: u32) -> Vec<u32> {
    let listed = getent("initgroups", name).and_then(|line| {
        Some(line.strip_prefix(name)?.split_whitespace().flat_map(number).collect())
    });
    let others: Vec<u32> = listed.unwrap_or_else(|| memberships(&file("/etc/group"), name));
    [primary].into_iter().chain(others.into_iter().filter(|&id| id != primary)).collect()
}

impl Identity {
    /// A user's name, a number, or `UID:GID`.
    pub fn named(text: &str) -> Result<Identity, Error> {
        if let Some((Some(uid), Some(gid))) =
            text.split_once(':').map(|(user, group)| (number(user), number(group)))
        {
            return Ok(Identity { uid, gid, groups: Vec::new() });
        }
        let (answer, passwd) = (getent("passwd", text).unwrap_or_default(), file("/etc/passwd"));
        // A directory may answer with another spelling of the name.
        let answered = answer.split_once(':').and_then(|(name, _)| account(&answer, name));
        // getent takes 4294967296 or " -0" for root, so a number must be the answer's own.
        let is_name = text.contains(char::is_alphabetic);
        let answered = answered.filter(|(_, uid, _)| is_name || Some(*uid) == number(text));
        match (answered.or_else(|| account(&passwd, text)), number(text)) {
            (Some((name, uid, gid)), _) => Ok(Identity { uid, gid, groups: groups_of(name, gid) }),
            (None, Some(id)) => Ok(Identity { uid: id, gid: id, groups: vec![id] }),
            (None, None) => Err(Error::no_such_target(format!(
                "there is no user '{text}'; give a name that `getent passwd` lists, or a numeric id"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_are_read_past_lines_that_make_no_sense() {
        let passwd = "# local\n+::::::\nweb:x:33:34::/:/bin/sh\n33:x:7:7::/:\n";
        assert_eq!(account(passwd, "web"), Some(("web", 33, 34)));
        assert_eq!(account(passwd, "33"), Some(("33", 7, 7)));
        assert_eq!(account(passwd, "7"), Some(("33", 7, 7)));
        assert_eq!(account(passwd, "+"), None);
        assert_eq!(memberships("a:x:1:web2\nb:x:2:root,web\nbad\nc:x:3:web", "web"), [2, 3]);
    }

    #[test]
    fn what_only_getent_takes_for_root_is_no_user() {
        assert_eq!(Identity::named("root").unwrap().uid, 0);
        for text in ["4294967296", "--help", "-0", " -0", ""] {
            assert!(Identity::named(text).is_err(), "{text}");
        }
    }
}
