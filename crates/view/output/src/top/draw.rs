//! Lays out the screen.

use std::collections::BTreeMap;

use ratatui_core::buffer::Buffer;
use ratatui_core::style::Stylize;
use ratatui_core::text::{Line, Span};
use ratatui_core::widgets::Widget;
use sysbeam_abi::names;
use sysbeam_decode::{BlockedCall, Stats, Task};
use sysbeam_text::harmless;

use super::table::{self, COLUMNS, Column, Row, TABS};
use super::view::View;

const CELL_WIDTH: usize = 8;
const BAR_WIDTH: u64 = 40;
/// The columns from here on are totals, not rates.
const FIRST_TOTAL: usize = 2;
const MOST_TOTALS: usize = 20;
const TABLE_KEYS: &str = "q quit  Tab view  s sort  / filter  Space pause  Enter open";
const ROW_KEYS: &str = "q quit  Esc back  Space pause";

/// `value` in the first unit that leaves at most three digits; each is a thousand of the last.
fn scaled(value: u64, units: [&str; 4]) -> String {
    match (value.max(1).ilog10() / 3).min(3) {
        0 => format!("{value}{}", units[0]),
        step => format!("{:.1}{}", value as f64 / 1e3_f64.powi(step as i32), units[step as usize]),
    }
}

fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds, ["ns", "us", "ms", "s"])
}

fn titles(columns: &[Column], sorted: usize) -> String {
    let title = |(at, column): (usize, &Column)| {
        format!(
            "{:>CELL_WIDTH$}",
            format!("{}{}", if at == sorted { "▼" } else { "" }, column.title)
        )
    };
    columns.iter().enumerate().map(title).collect::<String>() + "  NAME"
}

/// The row's line. A name that is too long for `width` loses its start, which tells least.
fn cells(row: &Row, columns: &[Column], width: usize) -> String {
    let cell = |column: &Column| match (column.value)(row) {
        None => "-".into(),
        Some(value) if column.is_time => time(value),
        Some(value) if value < 10_000_000 => value.to_string(),
        Some(value) => scaled(value, ["", "k", "M", "G"]),
    };
    let numbers: String = columns.iter().map(|it| format!("{:>CELL_WIDTH$}", cell(it))).collect();
    match row.name.chars().count().saturating_sub(width.saturating_sub(numbers.len() + 2)) {
        0 => format!("{numbers}  {}", row.name),
        excess => format!("{numbers}  …{}", row.name.chars().skip(excess + 1).collect::<String>()),
    }
}

fn heading(view: &View) -> Line<'static> {
    let mut line = Line::from("sysbeam top ".bold());
    for (at, tab) in TABS.into_iter().enumerate() {
        let label = Span::from(format!(" {} {tab:?} ", at + 1));
        line.push_span(if tab == view.tab { label.reversed() } else { label });
    }
    if view.is_paused {
        line.push_span(" PAUSED".bold());
    }
    if view.uncounted > 0 {
        line.push_span(format!(" {} UNCOUNTED", view.uncounted).bold());
    }
    let rate: u64 = view.rows[0].values().map(|row| row.call_rate).sum();
    line.push_span(format!("  {rate} calls/s  {}", view.notice));
    line
}

fn footer(view: &View) -> Line<'static> {
    Line::from(match &view.filter {
        _ if view.open.is_some() => ROW_KEYS.into(),
        filter if view.is_typing => format!("filter: {filter}_"),
        filter if !filter.is_empty() => format!("filter: {filter}  (Esc clears)"),
        _ => TABLE_KEYS.into(),
    })
}

/// At most `room` bars, each of as few powers of two as that allows.
fn histogram(stats: &Stats, room: usize) -> Vec<Line<'static>> {
    let octave = |time: Option<u64>| time.unwrap_or(0).max(1).ilog2();
    let first = octave(stats.min());
    let step = (octave(stats.max()) - first + 1).div_ceil(room.max(1) as u32);
    let mut bars = BTreeMap::<u32, u64>::new();
    for bucket in stats.buckets() {
        *bars.entry(octave(Some(bucket.from)).saturating_sub(first) / step).or_default() +=
            bucket.calls;
    }
    let most = bars.values().copied().max().unwrap_or(1).max(1);
    let edge = |bar: u32| time(2_u64.saturating_pow(first + bar * step));
    let line = |bar: u32| {
        let calls = bars.get(&bar).copied().unwrap_or(0);
        let length = calls.saturating_mul(BAR_WIDTH).div_ceil(most) as usize;
        format!("{:>9} .. {:<8}{calls:>10} {}", edge(bar), edge(bar + 1), "█".repeat(length)).into()
    };
    (0..bars.keys().last().map_or(0, |last| last + 1)).map(line).collect()
}

fn details(view: &View, row: &Row, width: usize, height: usize) -> Vec<Line<'static>> {
    let error = |(number, calls): (u32, u64)| match names::errno(number) {
        Some(errno) => format!(" {} {calls}", errno.name),
        None => format!(" errno_{number} {calls}"),
    };
    let errors: String = row.stats.errnos().map(error).collect();
    let mut lines = vec![cells(row, &COLUMNS, width).into()];
    lines.extend((!errors.is_empty()).then(|| format!("Errors:{errors}").into()));
    lines.push("Latency".bold().into());
    lines.extend(histogram(&row.stats, height.saturating_sub(lines.len()) / 2));
    let gaps = if view.lines_have_gaps { " (a sample: too many to show all)" } else { "" };
    lines.push(format!("Latest calls, since this row was opened{gaps}").bold().into());
    let hidden = view.lines.len().saturating_sub(height.saturating_sub(lines.len()));
    lines.extend(view.lines[hidden..].iter().map(|line| match line.chars().count() > width {
        true => line.chars().take(width.saturating_sub(1)).chain(['…']).collect::<String>().into(),
        false => line.clone().into(),
    }));
    lines
}

/// A heading, and then the threads that are inside a call, in at most `room` lines.
fn blocked(view: &View, room: usize) -> Vec<String> {
    let line = |call: &BlockedCall| {
        let Task { pid, tid, .. } = call.task;
        let thread = if tid == pid { String::new() } else { format!(" (thread {tid})") };
        let name = format!("{:<16} {}/{pid}{thread}", call.name(), harmless(call.task.name()));
        let waited = format!("{}{}", if call.began_unseen { ">" } else { "" }, time(call.waited));
        name.contains(&view.filter).then(|| format!("{waited:>CELL_WIDTH$}  {name}"))
    };
    let mut lines: Vec<String> = view.blocked.iter().filter_map(line).collect();
    if !lines.is_empty() {
        lines.insert(0, format!("Still blocked: {}", lines.len()));
    }
    lines.truncate(room);
    lines
}

fn list(view: &View, width: usize, height: usize) -> Vec<Line<'static>> {
    let rows = view.arranged();
    let below = blocked(view, height.saturating_sub(rows.len()).max(height / 3));
    let height = height - below.len();
    let cursor = view.cursor_in(&rows);
    let shown = rows.iter().enumerate().skip((cursor + 1).saturating_sub(height)).take(height);
    let lines = shown.map(|(at, (_, row))| {
        let line = Line::from(cells(row, &COLUMNS, width));
        if at == cursor { line.reversed() } else { line }
    });
    let below = below
        .into_iter()
        .enumerate()
        .map(|(at, it)| if at == 0 { it.bold().into() } else { it.into() });
    lines.chain(std::iter::repeat(Line::default())).take(height).chain(below).collect()
}

pub fn screen(view: &View, screen: &mut Buffer) {
    let area = screen.area;
    let (width, height) = (usize::from(area.width), usize::from(area.height).saturating_sub(3));
    let mut body = match view.open.as_ref().and_then(|key| view.rows[view.tab as usize].get(key)) {
        Some(row) => details(view, row, width, height),
        None => list(view, width, height),
    };
    body.resize(height, Line::default());
    let head = [heading(view), titles(&COLUMNS, view.sort).bold().into()];
    for (line, place) in head.into_iter().chain(body).chain([footer(view)]).zip(area.rows()) {
        line.render(place, screen);
    }
}

/// What stays on the terminal afterwards.
pub fn totals(view: &View) -> String {
    let (columns, sort) = (&COLUMNS[FIRST_TOTAL..], view.sort.max(FIRST_TOTAL));
    let rows = table::arrange(&view.rows[view.tab as usize], &view.filter, sort);
    let mut lines = vec![titles(columns, sort - FIRST_TOTAL)];
    lines.extend(rows.iter().take(MOST_TOTALS).map(|(_, row)| cells(row, columns, usize::MAX)));
    if rows.len() > MOST_TOTALS {
        lines.push(format!("and {} more", rows.len() - MOST_TOTALS));
    }
    lines.extend(blocked(view, 1 + MOST_TOTALS));
    if view.uncounted > 0 {
        lines.push(format!("{} calls could not be counted", view.uncounted));
    }
    lines.join("\n") + "\n"
}
