//! Builds a call from its description. strace is the judge, so the values need not be consistent:
//! they only have to reach every case of the description often.

use fastrand::Rng;
use sysbeam_abi::{
    Abi, Call, Direction, Expr, Field, Format, Int, Length, Operator, Storage, Struct, Switch,
    Type, names,
};

use super::memory::{Memory, PAGE, REGISTERS, RESULT, UNMAPPED};
use super::numbers::{self, one_in};

const WORD: Int = Int::unsigned(8);
const BYTE: Int = Int::unsigned(1);
const ALL: u64 = u64::MAX;
/// `puppet.c` has a netlink socket at this number plus its protocol.
const FIRST_NETLINK: u64 = 100;
const PROTOCOLS: [i32; 12] = {
    use libc::*;
    let (route, diag) = (NETLINK_ROUTE, NETLINK_SOCK_DIAG);
    [
        route,
        route,
        route,
        route,
        route,
        route,
        diag,
        diag,
        NETLINK_GENERIC,
        NETLINK_NETFILTER,
        NETLINK_XFRM,
        NETLINK_USERSOCK,
    ]
};

#[derive(Clone, Copy)]
struct Place {
    address: u64,
    parent: Option<(&'static Struct, u64)>,
}

impl Place {
    fn plus(self, offset: u64) -> Place {
        Place { address: self.address.wrapping_add(offset), ..self }
    }
}

struct Builder<'a> {
    rng: &'a mut Rng,
    call: &'static Call,
    memory: Memory,
    /// What `$size` was last wished to be. A window is fitted to its content afterwards.
    room: u64,
    /// strace 7.2 loops for ever on a `struct rtnexthop` whose length is 0.
    has_next_hops: bool,
    /// A switch is being filled for its value, and may look at that very value.
    is_deciding: bool,
}

/// Appends a call to a script of `puppet.c`.
pub fn build(rng: &mut Rng, call: &'static Call, script: &mut Vec<u8>) {
    complete(rng, call, Memory::new(), script);
}

/// The same for a call of which some bits are decided already.
pub fn complete(rng: &mut Rng, call: &'static Call, memory: Memory, script: &mut Vec<u8>) {
    let mut builder =
        Builder { rng, call, memory, room: PAGE, has_next_hops: false, is_deciding: false };
    if one_in(builder.rng, 3) || call.forks || call.executes {
        // A tracer would wait for the new task or program.
        builder.memory.decide(RESULT, WORD, -libc::EINVAL as u64, ALL);
    }
    if call.name == "ioctl" && builder.rng.bool() {
        let requests = names::all_ioctl_requests(Abi::HOST[0]);
        let (request, _) = requests[builder.rng.usize(..requests.len())];
        builder.memory.decide(REGISTERS + 8, WORD, request.into(), ALL);
    }
    builder.fields(&call.arguments, Place { address: REGISTERS, parent: None });
    if builder.has_next_hops {
        return build(rng, call, script);
    }
    builder.result();
    for index in 0..6 {
        let rest = numbers::of_format(builder.rng, &Format::Hex);
        let rest = if one_in(builder.rng, 4) { rest } else { 0 };
        builder.memory.decide(REGISTERS + index * 8, WORD, rest, ALL);
    }
    builder.memory.write_call(call.number, script);
}

impl Builder<'_> {
    fn result(&mut self) -> u64 {
        self.memory.decide(RESULT, WORD, numbers::result(self.rng), ALL);
        self.memory.read(RESULT, WORD)
    }

    /// The field that an expression names, and the place of its structure.
    fn named(&self, expr: &Expr, at: Place) -> Option<(&'static Field, Place)> {
        match (expr, at.parent) {
            (Expr::Argument(index), _) => {
                Some((&self.call.arguments.fields[*index], Place { address: REGISTERS, ..at }))
            }
            (Expr::Field(index), Some((layout, address))) => {
                Some((&layout.fields[*index], Place { address, ..at }))
            }
            _ => None,
        }
    }

    fn place_of(field: &Field, whole: Place) -> Place {
        match field.storage {
            Storage::Offset(offset) => whole.plus(offset),
            Storage::Register(index) | Storage::RegisterPair(index) => whole.plus(index as u64 * 8),
            Storage::Computed(_) => whole,
        }
    }

    /// Decides whatever the value depends on.
    fn evaluate(&mut self, expr: &Expr, at: Place) -> u64 {
        if let Some((field, whole)) = self.named(expr, at) {
            if let Storage::Computed(expr) = &field.storage {
                return self.evaluate(expr, whole);
            }
            let (place, int) = (Self::place_of(field, whole), field.ty.as_int().unwrap_or(WORD));
            match field.ty {
                Type::Int(..) => _ = self.fill(field.ty, place),
                // Which names it has depends on another value, as with the type of a control message.
                Type::Switch(switch)
                    if switch.types().all(|ty| matches!(ty, Type::Int(..)))
                        && !self.is_deciding =>
                {
                    self.is_deciding = true;
                    self.fill(field.ty, place);
                    self.is_deciding = false;
                }
                Type::Pointer { .. } if self.memory.read(place.address, int) == 0 => {
                    let address = self.memory.allocate().unwrap_or(0);
                    self.memory.decide(place.address, int, address, ALL);
                }
                _ => self.int(place, int, &Format::Hex),
            }
            return self.memory.read(place.address, int);
        }
        match expr {
            Expr::Constant(value) => *value,
            Expr::Result | Expr::Copied { .. } => self.result(),
            Expr::Succeeded => u64::from(self.result() as i64 >= 0),
            Expr::Here => at.address,
            Expr::Size => self.room,
            Expr::Limit => 32,
            Expr::Verbose | Expr::Probe { is_set: false, .. } => 1,
            Expr::Strace | Expr::Trace => self.rng.bool().into(),
            Expr::Take(inner) => self.evaluate(inner, at),
            Expr::Netlink(number) => {
                if !one_in(self.rng, 3) {
                    let protocol = PROTOCOLS[self.rng.usize(..PROTOCOLS.len())] as u64;
                    self.wish(number, at, FIRST_NETLINK + protocol, ALL);
                }
                match self.evaluate(number, at).wrapping_sub(FIRST_NETLINK) {
                    protocol @ 0..32 => protocol + 1,
                    _ => 0,
                }
            }
            Expr::Load { address, int, .. } => {
                let address = self.evaluate(address, at);
                self.int(Place { address, ..at }, *int, &Format::Hex);
                self.memory.read(address, *int)
            }
            Expr::Binary(operator, left, right) => {
                operator.apply(self.evaluate(left, at), self.evaluate(right, at))
            }
            _ => 0,
        }
    }

    /// Makes the bits of `mask` in the expression's value those of `value`, as far as they are free.
    fn wish(&mut self, expr: &Expr, at: Place, value: u64, mask: u64) {
        if let Some((field, whole)) = self.named(expr, at) {
            return match (&field.storage, field.ty.as_int()) {
                (Storage::Computed(expr), _) => self.wish(expr, whole, value, mask),
                (_, Some(int)) if !matches!(field.ty, Type::Pointer { .. }) => {
                    self.memory.decide(Self::place_of(field, whole).address, int, value, mask)
                }
                _ => {}
            };
        }
        match expr {
            Expr::Result | Expr::Copied { .. } => {
                self.memory.decide(RESULT, WORD, value & 0xfff, ALL)
            }
            Expr::Size => self.room = value,
            Expr::Take(inner) => self.wish(inner, at, value, mask),
            Expr::Load { address, int, .. } => {
                let address = self.evaluate(address, at);
                self.memory.decide(address, *int, value, mask);
            }
            Expr::Binary(operator, left, right) => {
                self.wish_operands(*operator, [left, right], at, value, mask)
            }
            _ => {}
        }
    }

    fn wish_operands(
        &mut self,
        operator: Operator,
        both: [&Expr; 2],
        at: Place,
        value: u64,
        mask: u64,
    ) {
        use Operator::*;
        let margin = if self.rng.bool() { 0 } else { self.rng.u64(..9) };
        match (operator, both) {
            (And, [it, Expr::Constant(bits)]) => self.wish(it, at, value, mask & bits),
            (ShiftRight, [it, Expr::Constant(by)]) => self.wish(it, at, value << by, mask << by),
            (Add, [it, Expr::Constant(more)] | [Expr::Constant(more), it]) => {
                self.wish(it, at, value.saturating_sub(*more), mask)
            }
            (Divide, [it, Expr::Constant(by)]) => self.wish(it, at, value.wrapping_mul(*by), mask),
            (Equal, [it, Expr::Constant(other)]) if value != 0 => self.wish(it, at, *other, ALL),
            (Equal, [it @ Expr::Binary(Less | Equal, ..), Expr::Constant(0)]) => {
                self.wish(it, at, 1, ALL)
            }
            // A bound of 0 says nothing of what a good value is.
            (Less, [it, Expr::Constant(bound @ 1..4096)]) => {
                let below = bound.saturating_sub(1 + margin);
                self.wish(it, at, if value == 0 { bound + margin } else { below }, ALL)
            }
            (Min | Or | Multiply, _) => {
                both.into_iter().for_each(|it| self.wish(it, at, value, mask))
            }
            _ => {}
        }
    }

    fn int(&mut self, at: Place, int: Int, format: &Format) {
        self.memory.decide(at.address, int, numbers::of_format(self.rng, format), ALL);
    }

    /// A length that is mostly small, but at times whatever its type makes of it.
    fn length(&mut self, expr: &Expr, at: Place) -> u64 {
        if !one_in(self.rng, 12) || matches!(expr, Expr::Size) {
            let count = numbers::count(self.rng);
            self.wish(expr, at, count, ALL);
        }
        self.evaluate(expr, at)
    }

    fn text(&mut self, at: Place, length: u64) -> u64 {
        let (end, is_binary) = (self.rng.u64(..=length * 2), one_in(self.rng, 4));
        for index in 0..length {
            let byte = if is_binary { self.rng.u8(..) } else { self.rng.u8(b'a'..=b'z') };
            let byte = if index == end { 0 } else { byte };
            self.memory.decide(at.plus(index).address, BYTE, byte.into(), ALL);
        }
        length
    }

    /// Fields that depend on others come first, so that they can wish for their values.
    fn fields(&mut self, layout: &'static Struct, at: Place) -> u64 {
        let whole = Place { parent: Some((layout, at.address)), ..at };
        let (plain, others): (Vec<_>, Vec<_>) = layout.fields.iter().rev().partition(|field| {
            field.ty.as_int().is_some()
                && !field.ty.contains(&mut |ty| matches!(ty, Type::Pointer { .. }))
        });
        let mut end = layout.size;
        for field in others.into_iter().chain(plain) {
            let place = Self::place_of(field, whole);
            match (&field.storage, field.ty) {
                (Storage::Computed(address), Type::Pointer { target, .. }) => {
                    let address = self.evaluate(address, whole);
                    if let offset @ 1..PAGE = address.wrapping_sub(at.address) {
                        end = end.max(offset + self.fill(target, Place { address, ..whole }));
                    }
                }
                (Storage::Computed(_), _) => {}
                _ => {
                    end =
                        end.max(place.address.wrapping_sub(at.address) + self.fill(field.ty, place))
                }
            }
        }
        end
    }

    fn switch(&mut self, switch: &'static Switch, at: Place) -> u64 {
        self.room = PAGE;
        // Of a few choices, the one with more in it is taken more often.
        let [first, second] = [(); 2].map(|()| {
            let case = switch.cases.get(self.rng.usize(..=switch.cases.len()));
            (case, parts_of(case.map_or(switch.default, |case| case.ty), 24))
        });
        if let (Some(case), _) = if first.1 >= second.1 { first } else { second } {
            self.wish(&switch.on, at, case.value, ALL);
        }
        let on = self.evaluate(&switch.on, at);
        self.fill(switch.select(on), at)
    }

    fn pointer(&mut self, at: Place, int: Int, direction: &Direction, target: &'static Type) {
        let fresh = match self.rng.u32(..20) {
            0 => 0,
            1 => UNMAPPED,
            2 if self.rng.bool() => u64::MAX,
            _ => self.memory.allocate().unwrap_or(0),
        };
        self.memory.decide(at.address, int, fresh, ALL);
        let address = self.memory.read(at.address, int);
        let size = self.fill(target, Place { address, ..at }).min(PAGE);
        if matches!(direction, Direction::InOut(..)) && direction.needs_exit() && self.rng.bool() {
            let changed = address.wrapping_add(self.rng.u64(..=size) / 4 * 4);
            self.memory.change_in_call(changed, BYTE, self.rng.u64(..4));
        }
        if size > 1 && address.is_multiple_of(PAGE) && one_in(self.rng, 6) {
            // Descriptions leave out the unused end of what the kernel writes.
            let is_whole = self.rng.bool() && !matches!(direction, Direction::Out(_));
            let kept = if is_whole { size } else { self.rng.u64(1..size) };
            let moved = self.memory.move_to_edge(address, kept);
            self.memory.overwrite(at.address, int, moved);
        }
    }

    fn chain(&mut self, at: Place, record_size: &Expr, align: u64, record: &'static Type) -> u64 {
        let mut end = 0_u64;
        for _ in 0..self.rng.u32(1..3) {
            let start = end.next_multiple_of(align);
            let size = self.fitted(record_size, record, at.plus(start));
            end = start + size;
        }
        end
    }

    /// Fills a value that may hold its own size, which is then mostly right.
    fn fitted(&mut self, size: &Expr, ty: &'static Type, at: Place) -> u64 {
        let own = own_length(size);
        if let Some((offset, int)) = own {
            self.memory.decide(at.plus(offset).address, int, ty.size(), ALL);
        }
        let filled = self.fill(ty, at);
        let claimed = numbers::near(self.rng, filled);
        match own {
            Some((offset, int)) => self.memory.overwrite(at.plus(offset).address, int, claimed),
            None => self.wish(size, at, claimed, ALL),
        }
        filled.max(claimed)
    }

    /// Decides a value, and returns how many bytes it takes.
    fn fill(&mut self, ty: &'static Type, at: Place) -> u64 {
        match ty {
            Type::None => {}
            // strace may know of a structure where the description has only a number.
            Type::Int(WORD, Format::Hex | Format::Address)
                if at.address < RESULT && self.rng.bool() =>
            {
                let address = self.memory.allocate().unwrap_or(0);
                self.memory.decide(at.address, WORD, address, ALL);
                for index in 0..self.rng.u64(..40) {
                    self.int(
                        Place { address: address + index * 4, ..at },
                        Int::unsigned(4),
                        &Format::Hex,
                    );
                }
            }
            // strace looks at the upper half of some registers, which the kernel does not.
            Type::Int(int, format @ Format::Enum(_)) if at.address < RESULT => {
                self.int(at, *int, format);
                self.memory.decide(at.address, WORD, 0, ALL);
            }
            Type::Int(int, format) => self.int(at, *int, format),
            Type::Pointer { size, direction, target } => {
                self.pointer(at, Int::unsigned(*size), direction, target)
            }
            Type::Struct(layout) => return self.fields(layout, at),
            Type::Switch(switch) => return self.switch(switch, at),
            Type::Bytes { length, .. } => {
                let length = self.length(length, at).min(if ty.size() > 0 { 512 } else { 64 });
                return self.text(at, length);
            }
            Type::String { .. } => {
                let length = numbers::count(self.rng);
                return self.text(at, length) + 1;
            }
            Type::Array { element, length, .. } => {
                let count = match length {
                    Length::Fixed(count) => *count,
                    Length::Count(count) => self.length(count, at).min(36),
                    Length::Terminated => numbers::count(self.rng),
                };
                for index in 0..count.min(PAGE) {
                    self.fill(element, at.plus(index * element.size()));
                }
                return (count + u64::from(matches!(length, Length::Terminated))) * element.size();
            }
            // The program has only as many bytes as it says, and the kernel adds zeros.
            Type::Sized { size, inner, least: Some(_), .. } => {
                let filled = self.fitted(size, inner, at);
                return self.evaluate(size, at).min(filled);
            }
            Type::Sized { size, inner, .. } => return self.fitted(size, inner, at),
            Type::Chain { size, record_size, align, header, record } => {
                self.has_next_hops |= *header == 8;
                let filled = self.chain(at, record_size, *align, record);
                let claimed = numbers::near(self.rng, filled);
                self.wish(size, at, claimed, ALL);
                return filled;
            }
            Type::Changed(inner) => {
                self.fill(inner, at);
                if let Some(int) = inner.as_int().filter(|_| one_in(self.rng, 3)) {
                    let before = self.memory.read(at.address, int).min(64);
                    self.memory.change_in_call(at.address, int, self.rng.u64(..=before + 4));
                }
            }
            // With -X verbose, strace 7.2 dies of a set that is about half full.
            Type::Via { formatter: "sigset", inner } => {
                let few = (0..self.rng.u32(..4)).fold(0, |set, _| set | 1 << self.rng.u32(..64));
                self.memory.decide(at.address, WORD, if self.rng.bool() { few } else { !few }, ALL);
                return self.fill(inner, at);
            }
            Type::After { offset, inner } => {
                let offset = self.evaluate(offset, at).min(64);
                return offset + self.fill(inner, at.plus(offset));
            }
            Type::Later(later) => return self.fill(later.shown(), at),
            Type::Via { inner, .. } | Type::Budget { inner, .. } => return self.fill(inner, at),
        }
        ty.size()
    }
}

/// Where a value has its own length, if the expression reads it from there.
fn own_length(size: &Expr) -> Option<(u64, Int)> {
    match size {
        Expr::Load { address, int, .. } => match &**address {
            Expr::Binary(Operator::Add, base, offset) => match (&**base, &**offset) {
                (Expr::Here, Expr::Constant(offset)) => Some((*offset, *int)),
                _ => None,
            },
            _ => None,
        },
        Expr::Binary(Operator::Multiply | Operator::And, first, _) => own_length(first),
        _ => None,
    }
}

/// How many types are in one, counted up to about `most`.
pub fn parts_of(ty: &Type, most: usize) -> usize {
    let mut parts = 0;
    ty.contains(&mut |ty| {
        parts += if let Type::Later(later) = ty { parts_of(later.shown(), most) } else { 1 };
        parts > most
    });
    parts
}
