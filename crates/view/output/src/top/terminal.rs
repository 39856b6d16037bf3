//! Takes over the terminal, paints it, and gives it back however sysbeam ends.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};

use nix::sys::signal::SigSet;
use nix::sys::termios::{
    _POSIX_VDISABLE, LocalFlags, SetArg, SpecialCharacterIndices as Special, Termios, tcgetattr,
    tcsetattr,
};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Pid};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Modifier;
use ratatui_core::text::Span;

/// The other screen, no cursor and no wrapping; and the reverse.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
const USUAL_SIZE: Rect = Rect::new(0, 0, 80, 24);

/// The terminal on standard input and output, which is as before once this is dropped.
pub struct Terminal {
    input: File,
    output: File,
    usual: Termios,
    guard: Guard,
    shown: Buffer,
}

/// A process that restores the terminal if this one is killed, or aborts.
struct Guard {
    pid: Pid,
    /// Closing this without a word has it do so.
    line: PipeWriter,
}

fn restore(input: &File, mut output: &File, usual: Option<&Termios>) {
    let _ = output.write_all(LEAVE);
    let _ = usual.map(|usual| tcsetattr(input, SetArg::TCSANOW, usual));
}

fn start_guard(input: &File, output: &File, usual: &Termios, raw: &Termios) -> io::Result<Guard> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the child only makes system calls, and leaves by `_exit`.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
        return Ok(Guard { pid: child, line: writer });
    }
    drop(writer);
    let _ = SigSet::all().thread_block();
    // Out of reach of a signal to the whole job.
    let _ = unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0));
    if reader.read_exact(&mut [0]).is_err() {
        // A shell may have set modes of its own by now.
        let is_raw = tcgetattr(input).is_ok_and(|now| now.control_chars == raw.control_chars);
        restore(input, output, is_raw.then_some(usual));
    }
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(0) }
}

impl Terminal {
    /// Whether there is a terminal to take.
    pub fn is_there() -> bool {
        io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    /// Switches to the other screen, and to single keys. Ctrl-C stays a signal.
    pub fn take() -> io::Result<Terminal> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let usual = tcgetattr(&input)?;
        let mut raw = usual.clone();
        raw.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        for (special, value) in
            [(Special::VMIN, 0), (Special::VTIME, 0), (Special::VSUSP, _POSIX_VDISABLE)]
        {
            raw.control_chars[special as usize] = value;
        }
        let guard = start_guard(&input, &output, &usual, &raw)?;
        let mut terminal = Terminal { input, output, usual, guard, shown: Buffer::default() };
        tcsetattr(&terminal.input, SetArg::TCSANOW, &raw)?;
        terminal.output.write_all(ENTER)?;
        Ok(terminal)
    }

    /// Runs `start` with /dev/null for each standard stream that is a terminal, so that a command
    /// which it forks neither takes keys nor writes over the view.
    pub fn hidden_from<T>(&self, start: impl FnOnce() -> T) -> io::Result<T> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let replacers: [fn(&File) -> nix::Result<()>; 3] = [
            |file| unistd::dup2_stdin(file),
            |file| unistd::dup2_stdout(file),
            |file| unistd::dup2_stderr(file),
        ];
        let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
        let streams = [input.as_fd(), output.as_fd(), errors.as_fd()].into_iter().zip(replacers);
        let saved = streams.filter(|(stream, _)| stream.is_terminal());
        let saved = saved.map(|(it, replace)| Ok((File::from(it.try_clone_to_owned()?), replace)));
        let saved = saved.collect::<io::Result<Vec<_>>>()?;
        saved.iter().try_for_each(|(_, replace)| replace(&null))?;
        let started = start();
        saved.iter().try_for_each(|(stream, replace)| replace(stream))?;
        Ok(started)
    }

    /// What has been typed. It does not wait.
    pub(crate) fn typed(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn area(&self) -> Rect {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: this request fills in a `winsize`.
        unsafe { libc::ioctl(self.output.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        Some(Rect::new(0, 0, size.ws_col, size.ws_row))
            .filter(|it| !it.is_empty())
            .unwrap_or(USUAL_SIZE)
    }

    pub(crate) fn is_resized(&self) -> bool {
        self.area() != self.shown.area
    }

    /// Paints the lines that differ from those on the screen.
    pub(crate) fn draw(&mut self, render: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let mut next = Buffer::empty(self.area());
        render(&mut next);
        let (mut out, width) = (Vec::new(), usize::from(next.area.width));
        for (y, line) in next.content.chunks(width).enumerate() {
            if next.area == self.shown.area && *line == self.shown.content[y * width..][..width] {
                continue;
            }
            write!(out, "\x1b[{};1H", y + 1)?;
            let (mut x, mut style) = (0, None);
            while let Some(cell) = line.get(x) {
                if style.replace(cell.modifier) != Some(cell.modifier) {
                    let code =
                        |modifier, code| if cell.modifier.contains(modifier) { code } else { "" };
                    write!(
                        out,
                        "\x1b[0{}{}m",
                        code(Modifier::BOLD, ";1"),
                        code(Modifier::REVERSED, ";7")
                    )?;
                }
                out.extend(cell.symbol().as_bytes());
                x += Span::raw(cell.symbol()).width().max(1);
            }
        }
        self.shown = next;
        self.output.write_all(&out)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore(&self.input, &self.output, Some(&self.usual));
        let _ = self.guard.line.write_all(&[0]);
        // An orphan stays a zombie where process 1 reaps none.
        let _ = waitpid(self.guard.pid, None);
    }
}
