//! Finds the bytes that a call reads or writes, whatever its arguments are called.

use sysbeam_abi::{BytesStyle, Expr, Field, Type};
use sysbeam_decode::{Invocation, Session};

use crate::texts::Texts;

/// Whether it points straight to a buffer of data. An option's value, which may also be a number, is none.
fn is_buffer(ty: &Type) -> bool {
    match ty {
        Type::Pointer { target: Type::Bytes { length, style: BytesStyle::Data }, .. } => {
            !matches!(length, Expr::Constant(_))
        }
        Type::Switch(switch) => switch.types().any(is_buffer),
        _ => false,
    }
}

/// Where the data is within one argument.
#[derive(Clone, Debug)]
pub struct DataPlaces {
    /// The argument itself may be the buffer.
    pub is_whole: bool,
    /// The fields of its structures that are buffers, such as `iov_base`.
    pub fields: Vec<&'static str>,
}

impl DataPlaces {
    /// None if the argument holds no data.
    pub fn of(argument: &Field) -> Option<DataPlaces> {
        let mut places = DataPlaces { is_whole: is_buffer(argument.ty), fields: Vec::new() };
        argument.ty.contains(&mut |ty| {
            if let Type::Struct(layout) = ty {
                let buffers = layout.shown_fields().filter(|field| is_buffer(field.ty));
                places.fields.extend(buffers.map(|field| field.name));
            }
            false
        });
        (places.is_whole || !places.fields.is_empty()).then_some(places)
    }
}

/// The buffers that a call reads or writes, as far as they were captured, each with whether it is cut.
pub fn data_of(call: &Invocation, session: &Session) -> Vec<(Vec<u8>, bool)> {
    let mut pieces = Vec::new();
    for field in call.call.arguments.shown_fields() {
        let Some(places) = DataPlaces::of(field) else { continue };
        let texts = Texts::of(call, session, field, Some(&places));
        let apart = texts.all.into_iter().filter(|text| !text.is_joined);
        pieces.extend(apart.map(|text| (text.bytes, text.is_cut)));
        pieces.extend(texts.is_partial.then_some((Vec::new(), true)));
    }
    pieces
}
