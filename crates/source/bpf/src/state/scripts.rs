//! Tells the scripts' programs from the tracer's own.

use std::cell::Cell;
use std::rc::Rc;

use sysbeam_perfdata::features::BpfQueries;

use crate::state::RunningKernel;
use crate::{Extension, Joining};

/// The ids of the programs that scripts load, once the trace has started them.
#[derive(Clone, Default)]
pub struct ScriptPrograms(Rc<Cell<Vec<u32>>>);

struct Observed {
    scripts: Box<dyn Extension>,
    programs: ScriptPrograms,
}

impl ScriptPrograms {
    /// The scripts, to be given to the trace in their place.
    pub fn observe(&self, scripts: Box<dyn Extension>) -> Box<dyn Extension> {
        Box::new(Observed { scripts, programs: self.clone() })
    }

    /// The ids.
    pub fn take(&self) -> Vec<u32> {
        self.0.take()
    }
}

impl Extension for Observed {
    fn join(&mut self, trace: &mut Joining<'_>) -> sysbeam_text::Result<Box<dyn Send>> {
        let before = RunningKernel.programs_of(std::process::id());
        let links = self.scripts.join(trace)?;
        let mut ids = RunningKernel.programs_of(std::process::id());
        ids.retain(|id| !before.contains(id));
        self.programs.0.set(ids);
        Ok(links)
    }

    fn write_end(&mut self, records: &mut Vec<u8>, time: u64) {
        self.scripts.write_end(records, time)
    }
}
