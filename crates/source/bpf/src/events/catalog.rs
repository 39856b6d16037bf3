//! Finds the events that selectors name.

use sysbeam_perfevent::selector::Selector;
use sysbeam_tracefmt::tracefs::Tracefs;
use sysbeam_tracefmt::{Format, Layout};

use super::event::{Event, Kind};
use super::layout::MAX_DYNAMIC_FIELDS;
use crate::loader::offsets::ring_survives_nesting;
use crate::{Error, requirements};

/// Refuses a tracepoint, named `system:name`, from which this kernel cannot write into the ring.
pub fn check_safe(name: &str) -> Result<(), Error> {
    let is_unsafe = name.starts_with("lock:") && name != "lock:contention_begin";
    if is_unsafe && !ring_survives_nesting() {
        return Err(sysbeam_text::error!(
            "{name} can fire inside the ring buffer's own lock, which would hang this kernel (Linux 6.15 mends that); use lock:contention_begin"
        ));
    }
    Ok(())
}

/// The running kernel's tracepoints. tracefs is opened when one is first asked for.
#[derive(Default)]
pub struct Catalog {
    tracefs: Option<Tracefs>,
}

impl Catalog {
    fn tracefs(&mut self) -> Result<&Tracefs, Error> {
        let opened = self.tracefs.take().map_or_else(Tracefs::open, Ok);
        // To mount tracefs would not help a user who cannot have BPF.
        let tracefs = opened.map_err(|cause| match requirements::check() {
            Err(obstacle) => Error::unsupported(format!("a tracepoint needs BPF, but {obstacle}")),
            Ok(()) => cause.into(),
        })?;
        Ok(self.tracefs.insert(tracefs))
    }

    /// The events that `selector` names; at least one.
    pub fn find(&mut self, selector: &Selector) -> Result<Vec<Event>, Error> {
        let mistake = |message: String| Error::usage(selector.mistake(message).to_string());
        let Selector { terms, in_user, in_kernel, .. } = *selector;
        if let Some(counter) = selector.counter() {
            let kind = Kind::Counter { counter, in_user, in_kernel };
            return Ok(vec![Event::new(counter.name.into(), kind, terms)]);
        }
        if terms.period.is_some() || terms.frequency.is_some() {
            let message =
                "a tracepoint is traced each time it fires; leave out `period` and `freq`";
            return Err(mistake(message.into()));
        }
        let tracefs = self.tracefs()?;
        // To list them all takes milliseconds.
        let available = match selector.literal() {
            Some((system, name))
                if system != "ftrace" && tracefs.format_text(system, name).is_ok() =>
            {
                vec![(system.into(), name.into())]
            }
            _ => tracefs.events()?,
        };
        let found = selector.expand(&available).map_err(|it| Error::usage(it.to_string()))?;
        let probes = tracefs.read("dynamic_events").unwrap_or_default();
        let event = |(system, name): &(String, String)| {
            let (path, name) = (format!(":{system}/{name} "), name.as_str());
            let mut text = tracefs.format_text(system, name)?;
            if system == "syscalls" {
                text = with_true_sizes(&text);
            }
            let name = format!("{system}:{name}");
            let format = Format::parse(&text, Layout::NATIVE)
                .map_err(|cause| Error::unsupported(format!("{name}: {cause}")))?;
            if let Err(danger) = check_safe(&name) {
                return Err(mistake(danger.to_string()));
            }
            if probes.contains(&path) {
                return Err(mistake(format!(
                    "{name} is a dynamic event, whose fields the kernel does not show to BPF; leave it out"
                )));
            }
            if format.fields().iter().filter(|field| field.is_dynamic()).count()
                > MAX_DYNAMIC_FIELDS
            {
                return Err(mistake(format!(
                    "{name} has too many strings and arrays; leave it out"
                )));
            }
            Ok(Event::new(name, Kind::Tracepoint { text, format }, terms))
        };
        found.into_iter().map(event).collect()
    }
}

/// The format of a call's tracepoint gives every argument as a whole unsigned register, in which
/// `AT_FDCWD` is 4294967196. This gives each its declared size and sign.
fn with_true_sizes(text: &str) -> String {
    let correct = |line: &str| {
        let declaration = line.trim_start().strip_prefix("field:")?.split(';').next()?;
        let truth = match declaration.rsplit_once(' ')?.0.trim_start_matches("const ") {
            "int" | "pid_t" | "clockid_t" | "timer_t" | "mqd_t" | "key_t" | "key_serial_t"
            | "rwf_t" | "__s32" | "s32" => "size:4;\tsigned:1;",
            "unsigned int" | "unsigned" | "uid_t" | "gid_t" | "qid_t" | "u32" | "__u32" => {
                "size:4;\tsigned:0;"
            }
            "umode_t" => "size:2;\tsigned:0;",
            "long" | "off_t" | "loff_t" => "size:8;\tsigned:1;",
            _ => return None,
        };
        Some(line.replace("size:8;\tsigned:0;", truth))
    };
    text.split_inclusive('\n').map(|line| correct(line).unwrap_or_else(|| line.into())).collect()
}
