//! What is shown, and how records and keys change it.

use std::io;

use sysbeam_decode::{BlockedCall, KeepAll, Pairer};
use sysbeam_stream::{Counts, Record, Records};

use super::keys::{self, Press};
use super::latest::{self, LatestSink};
use super::table::{self, COLUMNS, Key, Row, Rows, TABS, Tab, Tables};
use super::{Terminal, draw};

/// While a row is open, so many calls are looked at in each interval.
const MOST_CALLS: u64 = 20_000;
const PAGE: isize = 10;

/// The state of the screen.
#[derive(Default)]
pub(crate) struct View {
    pub rows: [Rows; 3],
    pub blocked: Vec<BlockedCall>,
    pub lines: Vec<String>,
    pub lines_have_gaps: bool,
    pub uncounted: u64,
    pub notice: String,
    pub tab: Tab,
    pub sort: usize,
    pub filter: String,
    pub is_typing: bool,
    pub is_paused: bool,
    /// The cursor follows its row as the order changes. Without one it is at the top.
    cursor: Option<Key>,
    pub open: Option<Key>,
}

impl View {
    pub fn arranged(&self) -> Vec<(&Key, &Row)> {
        table::arrange(&self.rows[self.tab as usize], &self.filter, self.sort)
    }

    pub fn cursor_in(&self, rows: &[(&Key, &Row)]) -> usize {
        rows.iter().position(|(key, _)| Some(*key) == self.cursor.as_ref()).unwrap_or(0)
    }

    fn row_at(&self, distance: isize) -> Option<Key> {
        let rows = self.arranged();
        let at = self.cursor_in(&rows).saturating_add_signed(distance);
        rows.get(at).or(rows.last()).map(|(key, _)| (*key).clone())
    }

    fn show(&mut self, tab: usize) {
        (self.tab, self.open) = (TABS[tab % TABS.len()], None);
        self.filter.clear();
    }

    fn edit_filter(&mut self, press: Press) {
        match press {
            Press::Character(it) if !it.is_control() => self.filter.push(it),
            Press::Backspace => _ = self.filter.pop(),
            Press::Escape => (self.filter, self.is_typing) = (String::new(), false),
            Press::Enter => self.is_typing = false,
            _ => {}
        }
    }

    /// Returns false to quit.
    fn press(&mut self, press: Press) -> bool {
        use Press::*;
        match press {
            _ if self.is_typing => self.edit_filter(press),
            Character('q') => return false,
            Character(' ' | 'p') => self.is_paused = !self.is_paused,
            Character('\t') => self.show(self.tab as usize + 1),
            Character(digit @ '1'..='3') => self.show(digit as usize - '1' as usize),
            Escape | Enter if self.open.is_some() => self.open = None,
            _ if self.open.is_some() => {}
            Character('/') => self.is_typing = true,
            Escape => self.filter.clear(),
            Right | Character('s' | '>') => self.sort = (self.sort + 1) % COLUMNS.len(),
            Left | Character('<') => self.sort = (self.sort + COLUMNS.len() - 1) % COLUMNS.len(),
            Up | Character('k') => self.cursor = self.row_at(-1),
            Down | Character('j') => self.cursor = self.row_at(1),
            PageUp => self.cursor = self.row_at(-PAGE),
            PageDown => self.cursor = self.row_at(PAGE),
            Enter => (self.open, self.lines) = (self.row_at(0), Vec::new()),
            _ => {}
        }
        true
    }
}

/// A live view of one source.
pub struct Top {
    tables: Tables,
    pairer: Pairer,
    latest: latest::Shared,
    view: View,
    is_stale: bool,
}

impl Top {
    /// `string_limit` is that of the source's plan.
    pub fn new(string_limit: u64) -> Top {
        let latest = latest::Shared::default();
        let sink = LatestSink::new(latest.clone(), string_limit);
        let pairer = Pairer::new(Box::new(sink), Box::new(KeepAll));
        Top { tables: Tables::new(), pairer, latest, view: View::default(), is_stale: true }
    }

    /// Takes a buffer of whole records.
    pub fn feed(&mut self, records: &[u8]) -> io::Result<()> {
        for bytes in Records(records) {
            match bytes.and_then(Record::parse).map_err(io::Error::other)? {
                Record::Counts(counts) => {
                    self.tables.add(&counts);
                    // This one ends each interval's counts.
                    if let Counts::Uncounted(record) = counts {
                        self.tables.refresh(record.header.time, self.view.open.as_ref());
                        self.pairer.flush()?;
                        let seen = std::mem::take(&mut self.latest.borrow_mut().seen);
                        self.latest.borrow_mut().has_gaps |= seen >= MOST_CALLS;
                        self.catch_up();
                    }
                }
                Record::Notice(_, text) => self.view.notice = sysbeam_text::harmless(text),
                record => {
                    if let Record::Start(start, _) = record {
                        self.tables.time = start.header.time;
                    }
                    self.pairer.record(&record);
                }
            }
        }
        self.pairer.flush()
    }

    fn catch_up(&mut self) {
        if !self.view.is_paused {
            self.view.rows.clone_from(&self.tables.rows);
            self.view.blocked.clone_from(&self.tables.blocked);
            self.view.lines = self.latest.borrow().lines.iter().cloned().collect();
            self.view.lines_have_gaps = self.latest.borrow().has_gaps;
            (self.view.uncounted, self.is_stale) = (self.tables.uncounted(), true);
        }
    }

    /// Whether the source should send calls, besides their counts.
    pub fn wants_calls(&self) -> bool {
        self.view.open.is_some() && !self.view.is_paused && self.latest.borrow().seen < MOST_CALLS
    }

    /// Acts on the keys that were typed, and draws what has changed. Returns false to quit.
    pub fn interact(&mut self, terminal: &mut Terminal) -> io::Result<bool> {
        for press in keys::parse(&terminal.typed()?) {
            if !self.view.press(press) {
                return Ok(false);
            }
            self.is_stale = true;
            let mut latest = self.latest.borrow_mut();
            if latest.row != self.view.open {
                latest.row.clone_from(&self.view.open);
                latest.lines.clear();
                (latest.has_gaps, self.view.lines_have_gaps) = (false, false);
            }
        }
        if std::mem::take(&mut self.is_stale) || terminal.is_resized() {
            terminal.draw(|screen| draw::screen(&self.view, screen))?;
        }
        Ok(true)
    }

    /// The current table as plain text, with the last totals.
    pub fn into_totals(mut self) -> String {
        self.view.is_paused = false;
        self.catch_up();
        draw::totals(&self.view)
    }
}
