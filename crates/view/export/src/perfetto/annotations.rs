//! A line's members as the arguments of a slice.

use super::fields::{annotation, event};
use crate::json::{self, Line};
use crate::protobuf::Message;

/// The slice's place and name say these.
const SHOWN: [&str; 7] = ["type", "time_ns", "duration_ns", "pid", "tid", "comm", "name"];

fn put_value(out: &mut Message, value: &str) {
    if let Some(text) = json::string(value) {
        out.text(annotation::STRING, &text);
    } else if let Ok(number) = value.parse::<i64>() {
        out.number(annotation::SIGNED, number as u64);
    } else if let Ok(number) = value.parse() {
        out.number(annotation::UNSIGNED, number);
    } else if let Ok(truth) = value.parse::<bool>() {
        out.number(annotation::BOOL, truth.into());
    } else if value.starts_with("{\"") {
        json::members(value).for_each(|member| put_member(out, annotation::DICT_ENTRIES, member));
    } else if value.starts_with('[') && value != "[]" {
        for item in json::items(value) {
            out.nested(annotation::ARRAY_VALUES, |out| put_value(out, item));
        }
    } else {
        out.text(annotation::STRING, value);
    }
}

fn put_member(out: &mut Message, field: u32, (key, value): (&str, &str)) {
    out.nested(field, |out| {
        out.text(annotation::NAME, key);
        put_value(out, value);
    });
}

pub fn put_annotations(out: &mut Message, line: &Line) {
    let members = line.0.iter().filter(|(key, value)| !SHOWN.contains(key) && *value != "{}");
    members.for_each(|&member| put_member(out, event::ANNOTATIONS, member));
}
