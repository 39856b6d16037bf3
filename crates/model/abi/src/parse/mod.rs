//! Turns the description files into the table of one ABI.
//!
//! Items are indexed by name first and parsed when they are used, so their order is free.
//! What is parsed lives as long as the program.

mod calls;
mod cursor;
mod exprs;
mod fields;
mod inner;
mod later;
mod lexer;
mod sets;
mod types;

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use self::cursor::Cursor;
pub use self::later::Later;
use self::lexer::Token;
use crate::{Abi, Set, Table, Type, names};

type Result<T> = std::result::Result<T, String>;
type Items = FxHashMap<&'static str, Cursor<'static>>;

struct Source {
    name: &'static str,
    /// Empty for the files that are parsed at the start.
    folder: &'static str,
    text: &'static str,
    constants: &'static str,
}

/// Not a constant, of which the binary would have a copy for each use.
static SOURCES: &[Source] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The names that an expression can refer to.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    arguments: &'a [&'static str],
    fields: &'a [&'static str],
}

#[derive(Default)]
pub struct Parser {
    abi: Abi,
    /// Those that have been read.
    folders: Vec<&'static str>,
    /// How many multiplexers have been given numbers for their calls.
    multiplexers: u32,
    call_items: Items,
    set_items: Items,
    struct_items: Items,
    alias_items: Items,
    /// Each file's constants in header order, for globs.
    constant_lists: Vec<Vec<(&'static str, u64)>>,
    constants: FxHashMap<&'static str, u64>,
    types: FxHashMap<&'static str, &'static Type>,
    sets: FxHashMap<&'static str, &'static Set>,
}

fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub fn table(abi: Abi) -> Result<Table> {
    let mut parser = Parser { abi, ..Parser::default() };
    parser.constant_lists.resize(SOURCES.len(), Vec::new());
    parser.read_folder("")?;

    let mut by_number = Vec::new();
    for mut row in names::rows(include_str!("../../generated/calls.tsv")) {
        if let (Some(name), Some(Ok(number))) =
            (row.next(), row.nth(abi as usize).map(str::parse::<u32>))
        {
            let call = parser.call(name, number)?;
            for call in parser.inner_calls(&call)?.into_iter().chain([call]) {
                let index = call.number as usize;
                by_number.resize(by_number.len().max(index + 1), None);
                by_number[index] = Some(keep(call));
            }
        }
    }
    for request in parser.requests()? {
        let index = request.number as usize;
        by_number.resize(by_number.len().max(index + 1), None);
        by_number[index] = Some(keep(request));
    }
    let unknown = keep(parser.call("", u32::MAX)?);
    parser.parse_the_rest()?;
    Ok(Table {
        by_number,
        unknown,
        types: std::mem::take(&mut parser.types),
        sets: std::mem::take(&mut parser.sets),
        constants: std::mem::take(&mut parser.constants),
        parser: Mutex::new(parser),
    })
}

impl Parser {
    /// Reads the constants of a folder's files, and indexes their items.
    fn read_folder(&mut self, folder: &'static str) -> Result<()> {
        if self.folders.contains(&folder) {
            return Ok(());
        }
        self.folders.push(folder);
        let sources = || (0..SOURCES.len()).filter(|&source| SOURCES[source].folder == folder);
        // Growing the map would take longer than filling it. No line is much shorter than this.
        self.constants.reserve(sources().map(|it| SOURCES[it].constants.len()).sum::<usize>() / 24);
        sources().for_each(|source| self.read_constants(source));
        sources().try_for_each(|source| self.index_items(source))
    }

    fn read_constants(&mut self, source: usize) {
        let list: Vec<(&'static str, u64)> = names::rows(SOURCES[source].constants)
            .filter_map(|mut row| {
                let name = row.next()?;
                let value = row.clone().nth(self.abi as usize).or_else(|| row.next())?;
                Some((name, value.parse::<i128>().ok()? as u64))
            })
            .collect();
        self.constants.extend(list.iter().copied());
        self.constant_lists[source] = list;
    }

    fn index_items(&mut self, source: usize) -> Result<()> {
        static LEXED: [OnceLock<Vec<&'static [Token]>>; SOURCES.len()] =
            [const { OnceLock::new() }; SOURCES.len()];
        for tokens in LEXED[source].get_or_init(|| lexer::items(SOURCES[source].text)) {
            let mut item = Cursor::new(source, tokens);
            if item.applies_to(self.abi)? {
                self.index_item(item)?;
            }
        }
        Ok(())
    }

    fn index_item(&mut self, mut item: Cursor<'static>) -> Result<()> {
        let index = match item.word()? {
            "call" => &mut self.call_items,
            "enum" | "flags" => &mut self.set_items,
            "struct" => &mut self.struct_items,
            "type" => &mut self.alias_items,
            "const" => {
                let name = item.word()?;
                item.expect("=")?;
                let value = self.constant_expr(&mut item)?;
                self.constants.insert(name, value);
                return item.expect_end();
            }
            other => return item.fail(format!("`{other}` is no kind of item")),
        };
        let mut names = vec![item.word()?];
        while item.accept(",") {
            names.push(item.word()?);
        }
        match names.into_iter().find(|name| index.insert(name, item).is_some()) {
            Some(name) => item.fail(format!("`{name}` is defined twice")),
            None => Ok(()),
        }
    }

    /// Parses what no call uses, since formatters look items up by name.
    fn parse_the_rest(&mut self) -> Result<()> {
        for (name, item) in self.set_items.clone() {
            self.set(name, &item)?;
        }
        for (name, item) in self.struct_items.clone() {
            self.named_struct(name, item)?;
        }
        for (name, mut item) in self.alias_items.clone() {
            if !self.types.contains_key(name) && item.accept("=") {
                // One that names a call's arguments has no meaning by itself.
                let _ = self.closed_alias(name, item);
            }
        }
        Ok(())
    }
}
