//! Parses `call` items.

use super::cursor::Cursor;
use super::{Parser, Result, Scope, fields, keep};
use crate::{
    Call, DataShape, Expr, FIRST_INNER_NUMBER, Field, Flow, Format, Group, Groups, INNER_CALLS,
    Int, Multiplexing, NAMELESS_REQUEST, REQUESTS, Storage, Struct, Traffic, Type,
};

/// The item that describes a call of which nothing is known.
const UNKNOWN_CALL: &str = "unknown";
const UNKNOWN_REQUEST: &str = "unknown_request";
const UNKNOWN_OPCODE: &str = "unknown_opcode";
const ARGUMENT_REGISTERS: usize = 6;

/// What follows `reads` or `writes`: nothing, or a shape in brackets.
fn add_flow(traffic: &mut Traffic, flow: Flow, at: &mut Cursor) -> Result<()> {
    let Some(free) = traffic.flows.iter_mut().find(|it| it.is_none()) else {
        return at.fail("data moves through at most two descriptors");
    };
    *free = Some(flow);
    if at.accept("(") {
        traffic.shape = Some(match at.word()? {
            "bytes" => DataShape::Bytes,
            "vector" => DataShape::Vector,
            "message" => DataShape::Message,
            "messages" => DataShape::Messages,
            _ => return at.fail("expected `bytes`, `vector`, `message` or `messages`"),
        });
        at.expect(")")?;
    }
    Ok(())
}

impl Parser {
    pub(super) fn call(&mut self, name: &'static str, number: u32) -> Result<Call> {
        let own = self.call_items.get(name);
        let described = own.is_some();
        let mut at = *own
            .or(self.call_items.get(UNKNOWN_CALL))
            .ok_or("the unknown call is not described")?;
        let entries = at.list("(", self.abi)?;
        let scope = Scope { arguments: &fields::names(&entries), fields: &[] };
        let mut arguments = self.fields(&entries, &mut at, scope)?;
        self.assign_registers(&mut arguments, &at)?;

        let long = Int { signed: true, ..Int::unsigned(self.abi.word_size()) };
        let mut call = Call {
            name,
            number,
            arguments,
            result: if at.accept("->") {
                self.ty(&mut at, scope)?
            } else {
                keep(Type::Int(long, Format::Decimal))
            },
            notes: Vec::new(),
            groups: Groups::default(),
            never_fails: false,
            forks: false,
            executes: false,
            exits: false,
            closes: false,
            alters_thread: false,
            socket_address: None,
            traffic: Traffic::default(),
            restores_registers: false,
            described,
            multiplexes: None,
            inner: None,
        };
        while !at.tokens.is_empty() {
            match at.advance()?.text {
                // In 64 bits, no id or mask looks like the error that seccomp can still give.
                "never_fails" => call.never_fails = self.abi.word_size() == 4,
                "forks" => call.forks = true,
                "executes" => call.executes = true,
                "exits" => call.exits = true,
                "closes" => call.closes = true,
                "alters_thread" => call.alters_thread = true,
                "socket_address" => {
                    call.socket_address = Some(
                        at.advance()?
                            .text
                            .parse()
                            .or_else(|_| at.fail("expected a register's number"))?,
                    )
                }
                "reads" => add_flow(&mut call.traffic, Flow::Read, &mut at)?,
                "writes" => add_flow(&mut call.traffic, Flow::Written, &mut at)?,
                "uncounted" => call.traffic.is_uncounted = true,
                "restores_registers" => call.restores_registers = true,
                "multiplexes" => {
                    let first_number = FIRST_INNER_NUMBER + self.multiplexers * INNER_CALLS;
                    let mask = self.constant_expr(&mut at)?;
                    call.multiplexes = Some(Multiplexing { mask, first_number });
                    self.multiplexers += 1;
                    at.list("{", self.abi)?;
                }
                "note" => call.notes.push(self.note(&mut at, scope)?),
                other => match other.strip_prefix('%').and_then(Group::named) {
                    Some(group) => call.groups.insert(group),
                    None => return at.fail(format!("unexpected `{other}`")),
                },
            }
        }
        Ok(call)
    }

    /// A call for each opcode of io_uring, in the ABIs that describe requests.
    pub(super) fn requests(&mut self) -> Result<Vec<Call>> {
        if !self.call_items.contains_key(UNKNOWN_REQUEST) {
            return Ok(Vec::new());
        }
        let is_opcode = |name: &str| name.starts_with("IORING_OP_") && name != "IORING_OP_LAST";
        let opcodes = self.constant_lists.iter().flatten().filter(|(name, _)| is_opcode(name));
        let names: std::collections::BTreeMap<_, _> =
            opcodes.map(|&(name, opcode)| (REQUESTS.start + opcode as u32, name)).collect();
        let request = |number| {
            let (name, item) = match names.get(&number) {
                Some(&name) if self.call_items.contains_key(name) => (name, name),
                Some(&name) => (name, UNKNOWN_REQUEST),
                None => (NAMELESS_REQUEST, UNKNOWN_OPCODE),
            };
            Ok(Call { name, ..self.call(item, number)? })
        };
        REQUESTS.map(request).collect()
    }

    pub(super) fn assign_registers(&self, arguments: &mut Struct, at: &Cursor) -> Result<()> {
        let mut next = 0;
        for field in arguments
            .fields
            .iter_mut()
            .filter(|field| !matches!(field.storage, Storage::Computed(_)))
        {
            let is_wide = field.ty.size() > u64::from(self.abi.word_size());
            field.storage =
                if is_wide { Storage::RegisterPair(next) } else { Storage::Register(next) };
            next += if is_wide { 2 } else { 1 };
        }
        if next > ARGUMENT_REGISTERS {
            at.fail("the arguments need more than six registers")
        } else {
            Ok(())
        }
    }

    /// `note key "label" [: type = value] [if condition]`; the value is the result unless given.
    fn note(&mut self, at: &mut Cursor, scope: Scope) -> Result<Field> {
        let (name, label) = (at.word()?, at.string().unwrap_or(""));
        let (mut note, _) = self.field(name, label, at, scope)?;
        if matches!(note.storage, Storage::Offset(_)) {
            note.storage = Storage::Computed(Expr::Result);
        }
        Ok(note)
    }
}
