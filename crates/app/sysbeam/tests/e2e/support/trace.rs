//! A trace in JSON Lines, read back.

use serde_json::Value;

use super::{Run, sysbeam};

pub struct Trace {
    pub lines: Vec<Value>,
}

impl Trace {
    /// Parses a whole trace, and checks that its last line accounts for the others.
    #[track_caller]
    pub fn parse(text: &str) -> Trace {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|cause| panic!("{cause}: {line}"));
        let trace = Trace { lines: text.lines().map(parse).collect() };
        assert_eq!(trace.lines.first().expect("the trace is empty")["type"], "start");
        let end = trace.end();
        assert_eq!(end["type"], "end");
        let events: usize = ["syscall", "signal", "exit", "event"]
            .map(|kind| trace.of_type(kind).len())
            .iter()
            .sum();
        assert_eq!(end["events"], events);
        trace
    }

    /// Runs `sysbeam trace --json ARGUMENTS`, whatever its exit status.
    #[track_caller]
    pub fn of(arguments: &[&str]) -> Trace {
        let file = tempfile::NamedTempFile::new().unwrap();
        let ran = sysbeam(&["trace", "--json", "-o"]).arg(file.path()).args(arguments).run();
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(!text.is_empty(), "{ran:?}");
        Trace::parse(&text)
    }

    pub fn end(&self) -> &Value {
        self.lines.last().unwrap()
    }

    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.lines.iter().filter(|line| line["type"] == kind).collect()
    }

    /// The calls with this name that have ended.
    pub fn calls(&self, name: &str) -> Vec<&Value> {
        self.of_type("syscall").into_iter().filter(|call| call["name"] == name).collect()
    }

    /// The last call with this name.
    #[track_caller]
    pub fn last(&self, name: &str) -> &Value {
        self.calls(name).pop().unwrap_or_else(|| panic!("there is no {name} in {:#?}", self.lines))
    }
}
