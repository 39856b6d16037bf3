//! The choices that the text styles and their options make.

use std::rc::Rc;

pub use sysbeam_decode::ConstantStyle;
use sysbeam_decode::Dialect;
use sysbeam_text::Escapes;

use super::{Pen, Role};

/// What may follow a descriptor's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub path: bool,
    /// A socket's protocol and endpoints.
    pub socket: bool,
    /// A special file's major and minor number.
    pub device: bool,
    pub pidfd: bool,
    pub eventfd: bool,
    pub signalfd: bool,
}

/// How values are written.
#[derive(Clone, Debug)]
pub struct TextStyle {
    pub dialect: Dialect,
    pub escapes: Escapes,
    /// Follow a descriptor's number with one of `labels`.
    pub names_descriptors: bool,
    pub labels: Labels,
    pub constants: ConstantStyle,
    /// Whole names of constants in perf's dialect too.
    pub keeps_prefixes: bool,
    /// None for no colours.
    pub pen: Option<Rc<Pen>>,
}

impl TextStyle {
    /// Names for constants, and paths or endpoints for descriptors.
    pub fn of(dialect: Dialect) -> TextStyle {
        TextStyle {
            dialect,
            escapes: Escapes::Octal,
            names_descriptors: true,
            labels: Labels { path: true, socket: true, ..Labels::default() },
            constants: ConstantStyle::Names,
            keeps_prefixes: false,
            pen: None,
        }
    }

    /// Says what the text that follows is.
    #[inline(always)]
    pub fn color(&self, out: &mut Vec<u8>, role: Role) {
        if let Some(pen) = &self.pen {
            pen.switch(out, role);
        }
    }
}
