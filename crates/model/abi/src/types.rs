//! The types of arguments and fields, with their layout in one ABI.

use crate::{Expr, Later, Set};

/// How an integer is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub size: u8,
    pub signed: bool,
    pub big_endian: bool,
}

impl Int {
    /// An unsigned little-endian integer of `size` bytes.
    pub const fn unsigned(size: u8) -> Int {
        Int { size, signed: false, big_endian: false }
    }

    /// The bits that the integer has.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * u32::from(self.size))
    }

    /// The value of an integer stored in the low bytes of `raw`, whatever the others hold.
    pub fn value(self, raw: u64) -> u64 {
        let spare = 64 - 8 * u32::from(self.size);
        let high = if self.big_endian { raw.swap_bytes() >> spare << spare } else { raw << spare };
        if self.signed { ((high as i64) >> spare) as u64 } else { high >> spare }
    }

    /// The value at the start of `bytes`, if they are enough.
    pub fn read(self, bytes: &[u8]) -> Option<u64> {
        let mut raw = [0; 8];
        let size = usize::from(self.size);
        raw[..size].copy_from_slice(bytes.get(..size)?);
        Some(self.value(u64::from_le_bytes(raw)))
    }
}

/// What an integer means.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    Decimal,
    Hex,
    Octal,
    Address,
    Descriptor,
    /// A descriptor, or `AT_FDCWD`.
    Directory,
    Pid,
    /// A user or group id, of which the highest value means "none".
    Id,
    Signal,
    /// The index of a network interface.
    Interface,
    Enum(&'static Set),
    Flags(&'static Set),
}

/// When a pointer's target is read.
#[derive(Debug)]
pub enum Direction {
    /// At the same moment as the memory that holds the pointer; for an argument, at entry.
    In,
    /// At exit, if the condition holds; otherwise only the address shows.
    Out(Expr),
    /// Shown at exit, with the values from the entry at hand for `changed`. Shown as it
    /// was at entry unless the condition holds.
    Both(Expr),
    /// At entry, and at exit again as this type if the condition holds: `before => after`.
    InOut(&'static Type, Expr),
}

/// How many elements an array has.
#[derive(Debug)]
pub enum Length {
    /// Part of a structure, and never abbreviated.
    Fixed(u64),
    Count(Expr),
    /// Up to the first element that is zero.
    Terminated,
}

/// How bytes are shown and how many are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BytesStyle {
    /// Data, up to the user's limit.
    Data,
    /// Binary data, all in hexadecimal escapes, up to the user's limit.
    Hex,
    /// Text up to the first NUL, whole.
    Text,
    /// Never limited and not shown by itself: the input of a formatter.
    Raw,
}

/// The type of an argument, a field or a pointer's target.
#[derive(Debug)]
pub enum Type {
    /// Not shown, and takes no room.
    None,
    Int(Int, Format),
    Pointer {
        size: u8,
        direction: Direction,
        target: &'static Type,
    },
    Struct(Struct),
    Array {
        element: &'static Type,
        length: Length,
        /// The kernel takes no more elements than this, so the others are cut.
        most: u64,
    },
    Bytes {
        length: Expr,
        style: BytesStyle,
    },
    /// A string that ends with a NUL, of which at most `limit` bytes are shown.
    String {
        limit: Expr,
        is_path: bool,
    },
    Switch(Switch),
    /// `inner` in a window of `size` bytes, of which at most `most` are captured. Fields
    /// beyond the window are left out.
    Sized {
        size: Expr,
        most: u64,
        /// If given, the kernel takes missing bytes for zeros, and at least this many show.
        least: Option<u16>,
        inner: &'static Type,
    },
    /// Records of varying length that follow one another for `size` bytes.
    Chain {
        size: Expr,
        record_size: Expr,
        align: u64,
        /// A record that claims to be shorter than this is the last.
        header: u64,
        record: &'static Type,
    },
    /// `inner`, in which `take` hands out at most `amount` bytes in all.
    Budget {
        amount: Expr,
        inner: &'static Type,
    },
    /// `inner`, so many bytes further on in memory that is captured already. It takes no room.
    After {
        offset: Expr,
        inner: &'static Type,
    },
    /// `before => after` if the call changed the value.
    Changed(&'static Type),
    /// Captured as `inner`, shown by the decoder's formatter of this name.
    Via {
        formatter: &'static str,
        inner: &'static Type,
    },
    Later(Box<Later>),
}

/// A choice of type by a value.
#[derive(Debug)]
pub struct Switch {
    pub on: Expr,
    /// Sorted by value.
    pub cases: Vec<Case>,
    pub default: &'static Type,
}

/// One value of a switch and its type.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub value: u64,
    pub ty: &'static Type,
}

impl Switch {
    /// The type for `value`.
    pub fn select(&self, value: u64) -> &'static Type {
        self.cases
            .binary_search_by_key(&value, |case| case.value)
            .map_or(self.default, |at| self.cases[at].ty)
    }

    /// Every type that can be selected, the default first.
    pub fn types(&self) -> impl Iterator<Item = &'static Type> {
        std::iter::once(self.default).chain(self.cases.iter().map(|case| case.ty))
    }
}

/// Where a field's value is.
#[derive(Debug)]
pub enum Storage {
    /// Bytes from the start of the structure.
    Offset(u64),
    /// An argument register.
    Register(usize),
    /// The low half in this register and the high half in the next.
    RegisterPair(usize),
    Computed(Expr),
}

/// A field of a structure, an argument of a call, or a note after a result.
#[derive(Debug)]
pub struct Field {
    /// The kernel's name. `_` merges a structure's fields into its parent.
    pub name: &'static str,
    /// The name that strace shows, or the text that introduces a note.
    pub label: &'static str,
    pub ty: &'static Type,
    pub storage: Storage,
    /// The field is shown only if this is not zero.
    pub condition: Option<Expr>,
    /// Left out of abbreviated output.
    pub verbose_only: bool,
    /// An argument that strace shows as `label=value`.
    pub labelled: bool,
    /// In an `extended` window it shows whenever the field before it does.
    pub goes_along: bool,
    /// What replaces the label, by the value of an expression.
    pub labels: Option<Box<Labels>>,
}

/// The names that an argument has in strace's style, where they depend on another.
#[derive(Debug)]
pub struct Labels {
    pub on: Expr,
    pub cases: Vec<(u64, &'static str)>,
}

/// Fields with their layout.
#[derive(Debug, Default)]
pub struct Struct {
    /// In the order of memory or registers.
    pub fields: Vec<Field>,
    /// Indexes of the fields that are shown, in that order.
    pub shown: Vec<usize>,
    pub size: u64,
    pub align: u64,
}

impl Struct {
    /// The fields that are shown, in that order.
    pub fn shown_fields(&self) -> impl Iterator<Item = &Field> {
        self.shown.iter().map(|&index| &self.fields[index])
    }

    /// The field with this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Direction {
    /// Whether anything of the target shows as it is at the exit.
    pub fn needs_exit(&self) -> bool {
        !matches!(self, Direction::In | Direction::InOut(_, Expr::Constant(0)))
    }
}

impl Type {
    /// The room that the type takes in a structure: 0 where it depends on values.
    pub fn size(&self) -> u64 {
        match self {
            Type::Int(Int { size, .. }, _) | Type::Pointer { size, .. } => u64::from(*size),
            Type::Struct(layout) => layout.size,
            Type::Array { element, length: Length::Fixed(count), .. } => element.size() * count,
            Type::Bytes { length: Expr::Constant(length), .. } => *length,
            Type::Sized { size: Expr::Constant(size), most, .. } => *size.min(most),
            Type::After { .. } => 0,
            Type::Switch(switch) => switch.types().map(Type::size).max().unwrap_or(0),
            _ => self.wrapped().map_or(0, Type::size),
        }
    }

    /// The alignment in a structure of an ABI with words of `word_size` bytes.
    pub(crate) fn align(&self, word_size: u64) -> u64 {
        match self {
            Type::Int(..) | Type::Pointer { .. } => self.size().min(word_size),
            Type::Struct(layout) => layout.align,
            Type::Array { element, .. } => element.align(word_size),
            Type::Switch(switch) => switch.types().map(|ty| ty.align(word_size)).max().unwrap_or(1),
            _ => self.wrapped().map_or(1, |inner| inner.align(word_size)),
        }
    }

    /// The type inside one that only changes how it is shown or bounded.
    pub fn wrapped(&self) -> Option<&'static Type> {
        match self {
            Type::Sized { inner, .. }
            | Type::Budget { inner, .. }
            | Type::After { inner, .. }
            | Type::Via { inner, .. }
            | Type::Changed(inner) => Some(inner),
            Type::Later(later) => Some(later.captured),
            _ => None,
        }
    }

    /// How the type reads as an integer, if it does.
    #[inline]
    pub fn as_int(&self) -> Option<Int> {
        match self {
            Type::Int(int, _) => Some(*int),
            Type::Pointer { size, .. } => Some(Int::unsigned(*size)),
            _ => self.inner_int(),
        }
    }

    fn inner_int(&self) -> Option<Int> {
        match self {
            Type::Switch(switch) => {
                switch.types().filter_map(Type::as_int).max_by_key(|int| int.size)
            }
            _ => self.wrapped()?.as_int(),
        }
    }

    /// Whether it is an array that the user's limit may shorten.
    pub fn is_limited_list(&self) -> bool {
        matches!(self, Type::Array { length: Length::Count(_) | Length::Terminated, .. })
    }

    /// Whether it is a buffer or a string that the user's limit may cut.
    pub fn is_limited_text(&self) -> bool {
        match self {
            Type::Bytes { length: size, style: BytesStyle::Data | BytesStyle::Hex }
            | Type::String { limit: size, .. } => !matches!(size, Expr::Constant(_)),
            _ => false,
        }
    }

    /// Whether `test` holds for this type or any within it, behind pointers too.
    pub fn contains(&self, test: &mut dyn FnMut(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Pointer { direction: Direction::InOut(after, _), target, .. } => {
                    target.contains(test) || after.contains(test)
                }
                Type::Pointer { target: inner, .. }
                | Type::Array { element: inner, .. }
                | Type::Chain { record: inner, .. } => inner.contains(test),
                Type::Struct(layout) => layout.shown_fields().any(|field| field.ty.contains(test)),
                Type::Switch(switch) => switch.types().any(|ty| ty.contains(test)),
                _ => self.wrapped().is_some_and(|inner| inner.contains(test)),
            }
    }
}
