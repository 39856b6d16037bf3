//! Reads a trace for the user.
//!
//! The sink gives each event to a `Study`, which keeps what may matter. At the end, `rules` make
//! findings of that, `compare` holds it against a good run, or `views` lay a part of it out.

mod compare;
mod evidence;
mod finding;
mod phrases;
mod report;
mod rules;
mod seccomp;
mod study;
mod table;
mod views;

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use sysbeam_decode::{Event, Invocation, Pause, Sink};
use sysbeam_output::Buffer;
use sysbeam_output::structured::{Piece, Tree};

use self::compare::Facts;
use self::report::Report;
use self::study::Study;
pub use self::table::quoted;

/// So many bytes of a write are enough for nearly any message.
pub const WORDS_LIMIT: u64 = 512;

/// A part of the study, in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Tree,
    Files,
    Network,
    Waits,
    Leaks,
    Seccomp,
}

#[derive(Clone, Default)]
pub struct Options {
    /// None for the findings.
    pub view: Option<View>,
    pub is_json: bool,
    /// Calls or threads are left out on their way to the sink.
    pub is_narrowed: bool,
    /// The words that name the trace's target on a command line.
    pub target: String,
    /// The good run, once its own sink has had all of it.
    pub against: Option<Handover>,
}

/// What a sink leaves behind for whoever made it.
#[derive(Clone, Default)]
pub struct Handover(Rc<RefCell<Left>>);

#[derive(Default)]
struct Left {
    study: Option<Rc<Study>>,
    refusal: Option<String>,
}

impl Handover {
    /// Why nothing was written, if the trace cannot give the view.
    pub fn refusal(&self) -> Option<String> {
        self.0.borrow().refusal.clone()
    }
}

/// The sink of `sysbeam explain`. It writes when the trace ends.
pub struct Explainer {
    study: Study,
    options: Options,
    /// None for a good run, which is only kept.
    out: Option<Buffer>,
    handover: Handover,
}

impl Explainer {
    pub fn new(out: Buffer, options: Options, handover: Handover) -> Explainer {
        let mut study = Study::default();
        study.is_narrowed = options.is_narrowed;
        study.facts =
            options.against.as_ref().map(|good| Facts::against(good.0.borrow().study.clone()));
        Explainer { study, options, out: Some(out), handover }
    }

    /// Reads the run that another is to be compared with.
    pub fn of_good_run(handover: Handover) -> Explainer {
        let mut study = Study::default();
        study.facts = Some(Facts::against(None));
        Explainer { study, options: Options::default(), out: None, handover }
    }

    fn finish(&mut self) {
        let (study, Options { view, is_json, target, .. }) =
            (std::mem::take(&mut self.study), &self.options);
        let Some(out) = &mut self.out else {
            return self.handover.0.borrow_mut().study = Some(study.into());
        };
        let table = match view {
            None if *is_json => {
                return put_object(out, |out| Report::new(&study, target).put_json(out));
            }
            None => return Report::new(&study, target).put_text(out),
            Some(View::Seccomp) => return self.put_profile(&study),
            Some(View::Tree) => views::tree(&study),
            Some(View::Files) => views::files(&study),
            Some(View::Network) => views::network(&study),
            Some(View::Waits) => views::waits(&study),
            Some(View::Leaks) => views::leaks(&study),
        };
        let notes = report::notes(&study);
        if *is_json {
            return put_object(out, |out| {
                table.put_json(out);
                report::put_texts(out, "notes", &notes);
            });
        }
        table.put_text(out);
        notes.iter().for_each(|note| _ = writeln!(out, "Note: {note}."));
    }

    fn put_profile(&mut self, study: &Study) {
        match (seccomp::profile(study), &mut self.out) {
            (Ok(profile), Some(out)) => {
                out.extend_from_slice(profile.as_bytes());
                if study.command().is_none() {
                    out.tell_user("warning: the profile lacks the calls that were made before the trace, such as those of a program's start");
                }
            }
            (result, _) => self.handover.0.borrow_mut().refusal = result.err(),
        }
    }
}

fn put_object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.object(|out| {
        out.field("version", Piece::Unsigned(1));
        fill(out);
    });
    out.push(b'\n');
}

impl Sink for Explainer {
    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        if why == Pause::Blocked {
            self.study.note_blocked(call);
        }
        false
    }

    fn event(&mut self, event: Event) {
        self.study.take(event);
        match (event, &mut self.out) {
            (Event::Notice { text, .. }, Some(out)) => out.tell_user(text),
            (Event::End(_), _) => self.finish(),
            _ => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.as_mut().map_or(Ok(()), Buffer::flush_all)
    }
}
