//! Builds netlink messages from their descriptions. strace is the judge, so a value need not be
//! valid: it only has to reach each case often.

use fastrand::Rng;
use sysbeam_abi::{Abi, Expr, Format, Length, Set, Storage, Struct, Switch, Type, text_key};

/// These differ on purpose, as docs/strace.md says.
const LEFT_OUT: &str = "NDA_PROTOCOL IFLA_IF_NETNSID IFA_TARGET_NETNSID ETH_P_PROFINET ETH_P_ETHERCAT NL80211_CMD_PROBE_PEER";
/// These come only once and first, with one of the `KINDS`.
const LEADING: &str = "IFLA_INFO_KIND IFLA_INFO_SLAVE_KIND CTRL_ATTR_FAMILY_NAME";
/// strace 7.2 loops for ever on a next hop of no length, and makes up the missing half of a field.
const KEPT_WHOLE: &str = "RTA_MULTIPATH SMC_DIAG_DMBINFO";
/// It cuts these by the link's family.
const ADDRESSES: &str = "IFLA_ADDRESS IFLA_BROADCAST IFLA_PERM_ADDRESS";
/// What an attribute can say about those after it.
const KINDS: [&str; 7] = ["bridge", "tun", "can", "ethtool", "devlink", "netdev", "nl80211"];
const FAMILIES: [i32; 7] = {
    use libc::*;
    [AF_INET, AF_INET6, AF_UNIX, AF_BRIDGE, AF_NETLINK, AF_PACKET, AF_SMC]
};
const AF_SMC: i32 = 43;

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The header's and the body's type, or a record's header and value.
fn parts_of(chain: &'static Type) -> &'static Struct {
    match chain {
        Type::Struct(layout) => layout,
        Type::Chain { record, .. } => parts_of(record),
        Type::Switch(switch) => parts_of(switch.default),
        other => parts_of(other.wrapped().unwrap()),
    }
}

/// The names of a field in a header.
fn names_of(record: &'static Struct, field: &str) -> Vec<(&'static str, u64)> {
    let header = parts_of(record.field("header").unwrap().ty);
    let mut names = Vec::new();
    header.field(field).unwrap().ty.contains(&mut |ty| {
        if let Type::Int(_, Format::Enum(set)) = ty {
            names.extend(set.constants().map(|(name, value)| (name.full, value)));
        }
        false
    });
    names
}

/// The chain of a protocol's messages.
fn messages_of(protocol: i32) -> &'static Type {
    let sendto = Abi::HOST[0].table().calls().find(|call| call.name == "sendto").unwrap();
    let mut shown = None;
    sendto.arguments.fields[1].ty.contains(&mut |ty| {
        if let Type::Later(later) = ty {
            shown = Some(later.shown());
        }
        shown.is_some()
    });
    let Some(Type::Switch(switch)) = shown.unwrap().wrapped() else { panic!("{shown:?}") };
    switch.select(protocol as u64 + 1)
}

fn record(header: &[u8], body: &[u8], out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(4), 0);
    out.extend(header.iter().chain(body));
}

fn attribute(kind: u64, value: &[u8], out: &mut Vec<u8>) {
    record(&[4 + value.len() as u16, kind as u16].map(u16::to_ne_bytes).concat(), value, out);
}

pub struct Builder<'a> {
    rng: &'a mut Rng,
    /// Of the innermost message or attribute.
    kind: u64,
    options: u64,
    family: u8,
}

impl Builder<'_> {
    /// One or two messages.
    pub fn messages(rng: &mut Rng, protocol: i32) -> Vec<u8> {
        let (mut builder, mut out) = (Builder { rng, kind: 0, options: 0, family: 0 }, Vec::new());
        for _ in 0..1 + u8::from(builder.one_in(8)) {
            builder.message(protocol, false, &mut out);
        }
        out
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn message(&mut self, protocol: i32, is_echo: bool, out: &mut Vec<u8>) {
        let layout = parts_of(messages_of(protocol));
        let kind = match (protocol, self.rng.choice(names_of(layout, "nlmsg_type"))) {
            (libc::NETLINK_ROUTE, _) if self.one_in(3) => libc::RTM_NEWLINK.into(),
            (libc::NETLINK_NETFILTER, _) => self.rng.u64(..14) << 8 | self.rng.u64(..34),
            (_, Some((_, kind))) if !self.one_in(20) => kind,
            _ => self.rng.u64(..16),
        };
        let kind = kind + u64::from(is_echo && kind == libc::NLMSG_ERROR as u64);
        let options = self.rng.u64(..0x1000) & if self.one_in(3) { !0 } else { 0xf00 };
        let family = FAMILIES[self.rng.usize(..FAMILIES.len())] as u8;
        (self.kind, self.options, self.family) = (kind, options, family);
        let mut body = Vec::new();
        if kind == libc::NLMSG_ERROR as u64 {
            body.extend(self.rng.i32(-libc::EHWPOISON..=0).to_ne_bytes());
            self.message(protocol, true, &mut body);
            body.truncate(if options & libc::NLM_F_CAPPED as u64 != 0 { 20 } else { body.len() });
            if body.len().is_multiple_of(4) {
                attribute(self.rng.u64(..8), b"odd\0", &mut body);
            }
        } else {
            body = self.value(layout.field("_").unwrap().ty, Some(layout));
            body.iter_mut().take(1).for_each(|first| *first = family);
            if self.one_in(12) {
                body.truncate(self.rng.usize(..8));
            }
        }
        let header = [16 + body.len() as u32, (kind | options << 16) as u32, self.rng.u32(..), 0];
        record(&header.map(u32::to_ne_bytes).concat(), &body, out);
    }

    /// None if it depends on more than the kind, the options and the family.
    fn evaluate(&self, expr: &Expr, parent: Option<&Struct>) -> Option<u64> {
        match expr {
            Expr::Constant(value) => Some(*value),
            Expr::Strace => Some(1),
            Expr::Trace => Some(0),
            Expr::Field(index) => match parent?.fields[*index].name {
                "kind" => Some(self.kind),
                "options" => Some(self.options),
                "address_family" => Some(self.family.into()),
                _ => None,
            },
            Expr::Load { int, .. } if int.size == 1 => Some(self.family.into()),
            Expr::Binary(operator, left, right) => {
                Some(operator.apply(self.evaluate(left, parent)?, self.evaluate(right, parent)?))
            }
            _ => None,
        }
    }

    fn number(&mut self, format: &Format) -> u64 {
        let member = |rng: &mut Rng, set: &Set| {
            let known = set.constants().filter(|(name, _)| !has(LEFT_OUT, name.full));
            rng.choice(Vec::from_iter(known)).map_or(0, |(_, value)| value)
        };
        match (format, self.rng.u32(..10)) {
            (_, 0) => u64::MAX,
            (_, 1) => self.rng.u64(..),
            (Format::Enum(set), 3..) => member(self.rng, set),
            (Format::Flags(set), 3..) => member(self.rng, set) | member(self.rng, set),
            _ => self.rng.u64(..5),
        }
    }

    /// Only the last byte may be a NUL: strace takes one at its limit for the end of a string.
    fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = Vec::from_iter((0..length).map(|_| self.rng.u8(1..)));
        bytes.last_mut().filter(|_| length != 32 && self.rng.bool()).map(std::mem::take);
        bytes
    }

    fn switch(&mut self, switch: &'static Switch, parent: Option<&'static Struct>) -> Vec<u8> {
        if let Some(on) = self.evaluate(&switch.on, parent) {
            return self.value(switch.select(on), parent);
        }
        let mut out = Vec::new();
        let chosen = if let Expr::Attribute(kind) = switch.on {
            let known =
                |text: &&str| switch.cases.iter().any(|it| it.value == text_key(text.as_bytes()));
            let text = self.rng.choice(Vec::from_iter(KINDS.into_iter().filter(known)));
            text.inspect(|text| attribute(kind, format!("{text}\0").as_bytes(), &mut out));
            switch.select(text.map_or(0, |text| text_key(text.as_bytes())))
        } else {
            // The others are mostly for values that are too short or too long.
            let mut types = Vec::from_iter(switch.types());
            self.rng.shuffle(&mut types);
            types.into_iter().max_by_key(|ty| weight(ty).min(12)).unwrap()
        };
        let value = self.value(chosen, parent);
        record(&[], &value, &mut out);
        out
    }

    fn attributes(&mut self, layout: &'static Struct) -> Vec<u8> {
        let (content, mut out) = (layout.field("value").unwrap().ty, Vec::new());
        let mut names = names_of(layout, "nla_type");
        names.retain(|(name, _)| !has(LEFT_OUT, name) && !has(LEADING, name));
        for _ in 0..self.rng.u32(1..4) {
            // Of two, the one with more in it is taken.
            let (name, kind) = [(); 2]
                .map(|()| self.rng.choice(&names).copied().unwrap_or(("", self.rng.u64(..4))))
                .into_iter()
                .max_by_key(|(_, kind)| match content.wrapped() {
                    Some(Type::Switch(switch)) => weight(switch.select(*kind)) / 40,
                    _ => 0,
                })
                .unwrap();
            self.kind = kind;
            let mut value = self.value(content, Some(layout));
            let is_large = value.len() > 8 && self.rng.bool();
            match self.rng.u32(..12) {
                _ if has(ADDRESSES, name) => {
                    value =
                        self.bytes(if i32::from(self.family) == libc::AF_BRIDGE { 1 } else { 6 })
                }
                _ if has(KEPT_WHOLE, name) || is_large => {}
                0 => value.truncate(value.len().saturating_sub(1)),
                1 => value.truncate(self.rng.usize(..=value.len())),
                2 => value.extend(self.bytes(1)),
                3 => value.extend(self.bytes(7)),
                4 => attribute(
                    self.rng.u64(..0x4000) | 0xe0,
                    &value[..value.len().min(40)],
                    &mut out,
                ),
                _ => {}
            }
            if name == "PACKET_DIAG_FILTER" {
                // strace leaves out the upper byte of an instruction's code.
                value.iter_mut().skip(1).step_by(8).for_each(|byte| *byte = 0);
            }
            let flags = if self.one_in(8) { self.rng.u64(..4) << 14 } else { 0 };
            attribute(kind | flags, &value, &mut out);
        }
        out
    }

    fn value(&mut self, ty: &'static Type, parent: Option<&'static Struct>) -> Vec<u8> {
        match ty {
            Type::None => Vec::new(),
            Type::Int(int, format) => {
                let mut bytes = self.number(format).to_le_bytes()[..int.size.into()].to_vec();
                if int.big_endian {
                    bytes.reverse();
                }
                bytes
            }
            Type::Bytes { length: Expr::Constant(length), .. } => self.bytes(*length as usize),
            Type::Bytes { .. } => {
                let length =
                    if self.one_in(6) { self.rng.usize(30..36) } else { self.rng.usize(..9) };
                self.bytes(length)
            }
            Type::Array { element, length, .. } => {
                let count = match length {
                    Length::Fixed(count) => *count,
                    _ if element.size() <= 8 && self.one_in(3) => self.rng.u64(30..40),
                    _ => self.rng.u64(1..3),
                };
                (0..count).flat_map(|_| self.value(element, parent)).collect()
            }
            Type::Struct(layout) => {
                let mut out = vec![0; layout.size as usize];
                // Last to first, since a field that lies further on begins with zeros.
                for field in layout.fields.iter().rev() {
                    if let Storage::Offset(offset) = field.storage {
                        let bytes = self.value(field.ty, Some(layout));
                        out.resize(out.len().max(offset as usize + bytes.len()), 0);
                        out[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
                    }
                }
                out
            }
            Type::Switch(switch) => self.switch(switch, parent),
            Type::Chain { header: 4, record, .. } => self.attributes(parts_of(record)),
            Type::Chain { record, .. } => {
                let mut next_hop = self.value(record, parent);
                let length = next_hop.len() as u16;
                next_hop[..2].copy_from_slice(&length.to_ne_bytes());
                next_hop
            }
            Type::Later(later) => self.value(later.shown(), parent),
            Type::After { offset: Expr::Constant(offset), inner } => {
                [vec![0; *offset as usize], self.value(inner, parent)].concat()
            }
            other => self.value(other.wrapped().unwrap(), parent),
        }
    }
}

/// How many types are in one, counted up to a few hundred.
fn weight(ty: &Type) -> usize {
    let mut parts = 0;
    ty.contains(&mut |_| {
        parts += 1;
        parts > 200
    });
    parts
}
