//! `sysbeam top`, driven through a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::termios::{Termios, tcgetattr};
use nix::unistd::Pid;

use crate::support::*;

const LEAVE: &str = "\x1b[?25h\x1b[?1049l";
const HEIGHT: u16 = 30;

struct Session {
    child: Child,
    master: File,
    usual: Termios,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Session {
    fn start(arguments: &[&str]) -> Session {
        let size = Winsize { ws_row: HEIGHT, ws_col: 140, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let usual = tcgetattr(&pty.master).unwrap();
        let slave = || pty.slave.try_clone().unwrap();
        let mut top = command("setsid", &["--ctty", SYSBEAM, "top", "-d", "0.1"]);
        let child = top.args(arguments).stdin(slave()).stdout(slave()).stderr(slave()).spawn();
        let (master, written) = (File::from(pty.master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut reader, log) = (master.try_clone().unwrap(), written.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(size @ 1..) = reader.read(&mut bytes) {
                log.lock().unwrap().extend(&bytes[..size]);
            }
        });
        Session { child: child.unwrap(), master, usual, written }
    }

    fn written(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    fn screen(&self) -> String {
        let (mut lines, mut at) = (vec![String::new(); HEIGHT.into()], 0);
        for piece in self.written().split("\x1b[") {
            let Some((code, text)) = piece.split_once(char::is_alphabetic) else { continue };
            if let Some(line) = code.strip_suffix(";1").filter(|line| *line != "0") {
                at = line.parse::<usize>().unwrap() - 1;
                lines[at].clear();
            }
            lines[at] += text;
        }
        lines.join("\n")
    }

    /// Types `keys`, and waits for a screen that matches.
    #[track_caller]
    fn expect(&mut self, keys: &str, pattern: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
        let regex = regex_lite::Regex::new(pattern).unwrap();
        wait_until(pattern, || {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.written());
            regex.is_match(&self.screen())
        });
    }

    /// Waits for the end, and for the terminal to be as it was.
    fn finish(&mut self) -> Option<i32> {
        wait_until("top to end", || self.child.try_wait().unwrap().is_some());
        wait_until("the usual screen", || self.written().contains(LEAVE));
        wait_until("the usual modes", || tcgetattr(&self.master).unwrap() == self.usual);
        self.child.wait().unwrap().code()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen());
        }
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

#[test]
fn the_tables_are_sorted_filtered_paused_and_opened() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ledger");
    let mut top = Session::start(&[&program("top_load"), file.to_str().unwrap()]);
    top.expect("", r"\n +[1-9]\d* +0 +5\d\d\d +500\d .* load\\x1b\[2J/\d+");
    top.expect("2", r"▼CALLS/s.*\n.*(pwrite64|nanosleep)");
    top.expect("\x1b[Css", r"▼ERRORS.*\n +0 +0 +5000 +5000 .* fchdir");
    top.expect("/chd\r", r"NAME *\n.* fchdir *\n\s+filter: chd");
    top.expect("\r", r"Errors: ENOTDIR 5000 *\nLatency *\n.*s \.\. .*s +\d+ █");
    top.expect("3/ledger\r", r"NAME *\n.*/ledger *\n\s+filter: ledger");
    top.expect(
        "\r",
        r#"Latest calls.*\n.*pwrite64\(fd: 3<.*/ledger>, buf: "tick", count: 4\) += 4"#,
    );

    top.expect("\r ", r"(?s)PAUSED.*filter: ledger  \(Esc clears\)");
    let paused = top.screen();
    std::thread::sleep(std::time::Duration::from_millis(400));
    assert_eq!(top.screen().trim_end(), paused.trim_end());
    top.expect(" ", r"Files +\d+ calls/s");

    top.master.write_all(b"q").unwrap();
    assert_eq!(top.finish(), Some(0));
    assert!(!top.written().contains("over the view") && !top.written().contains("\x1b[2J"));
}

#[test]
fn the_terminal_is_restored_however_top_ends() {
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let mut top = Session::start(&["sleep", "1000"]);
        top.expect("", r"(?s)sleep/.*Still blocked: 1 *\n +[\d.]+m?s  clock_nanosleep +sleep/");
        assert_ne!(tcgetattr(&top.master).unwrap(), top.usual);
        match signal {
            Some(signal) => kill(top.pid(), signal).unwrap(),
            None => top.master.write_all(b"\x03").unwrap(),
        }
        assert_ne!(top.finish(), Some(0));
    }
    let mut top = Session::start(&["sh", "-c", "exit 7"]);
    assert_eq!(top.finish(), Some(7));
    wait_until("the totals", || top.written().split(LEAVE).last().unwrap().contains(" sh/"));
}

#[test]
fn without_a_terminal_top_says_what_to_use() {
    assert_lines(&sysbeam(&["top", "true"]).run().with_status(2).stderr, &["needs a terminal"]);
}

#[test]
fn the_common_options_narrow_the_counts() {
    // Without the filter there would be over a hundred of `openat`.
    let script = "i=0; while [ $i -lt 99 ]; do i=$((i+1)); : <.; done; sleep 0.3; sleep 1000";
    let options = ["--duration", "250ms", "-m", "1M", "-e", "clock_nanosleep,openat"];
    let mut top = Session::start(&[&options[..], &["sh", "-c", script]].concat());
    top.expect("2", r"\n +\d+ +0 +1 +0 .* clock_nanosleep");
    assert!(!regex_lite::Regex::new(r" \d\d\d +\d+ .* openat").unwrap().is_match(&top.screen()));
}

#[test]
fn a_program_is_followed_by_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("own_copy").display().to_string();
    command("cp", &["/bin/sleep", &copy]).succeed();
    let mut top = Session::start(&["--exe", &copy]);
    top.expect("", "found no process of");
    let _running = command(&copy, &["1000"]).start();
    top.expect("", r"own_copy/\d+");
    top.master.write_all(b"q").unwrap();
    assert_eq!(top.finish(), Some(0));
}
