//! The flight recorder's options, the same in both tracing commands and in `trace record`.

use sysbeam_abi::Abi;
use sysbeam_decode::Filter;
use sysbeam_filter::{CallFilter, Criteria, Expression};
use sysbeam_host::Target;
use sysbeam_plan::{Search, Selection};
use sysbeam_recording::{Extent, FlightRecorder};
use sysbeam_stream::Source;
use sysbeam_text::{Error, parse_time};

use super::values;

const USUAL_SIZE: u64 = 64 << 20;
/// Room for a call with the longest path.
const LEAST_SIZE: u64 = 64 << 10;

fn extent(text: &str) -> Result<Extent, &'static str> {
    match text.parse() {
        Ok(events @ 1..) => Some(Extent::Events(events)),
        _ => parse_time(text, None).filter(|time| !time.is_zero()).map(Extent::Time),
    }
    .ok_or("give a number of events above 0, or a time such as 500ms, 5s or 2m")
}

fn size(text: &str) -> Result<u64, String> {
    Some(values::size(text)?).filter(|&size| size >= LEAST_SIZE).ok_or("give at least 64K".into())
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Flight recorder")]
pub struct FlightArgs {
    /// Keep only the newest N events, or those of a time such as 5s, and give them out at a crash, a failed exit, the trigger, SIGUSR2, or when a signal or timer ends the trace
    #[arg(long, value_name = "N|TIME", value_parser = extent)]
    last: Option<Extent>,

    /// Also give them out after a call for which this holds, such as 'duration > 100ms || errno == ENOSPC'
    #[arg(long, value_name = "EXPRESSION", requires = "last")]
    trigger: Option<String>,

    /// The most memory for the events of --last [default: 64M]
    #[arg(long, value_name = "SIZE", requires = "last", value_parser = size)]
    last_size: Option<u64>,
}

/// The flight recorder, if one was asked for.
pub struct Flight(Option<FlightRecorder>);

impl Flight {
    pub fn around(self, source: Box<dyn Source>) -> Box<dyn Source> {
        match self.0 {
            Some(recorder) => recorder.around(source),
            None => source,
        }
    }
}

impl FlightArgs {
    pub fn tests_causes(&self) -> bool {
        self.trigger.iter().flat_map(|text| Expression::parse(text)).any(|it| it.tests_causes())
    }

    pub fn is_wanted(&self) -> bool {
        self.last.is_some()
    }

    pub fn has_trigger(&self) -> bool {
        self.trigger.is_some()
    }

    pub fn refuse_summary(&self, is_wanted: bool) -> Result<(), Error> {
        if is_wanted && self.last.is_some() {
            return Err(Error::usage(
                "a summary covers the whole trace, and --last drops most of it; leave out one of them",
            ));
        }
        Ok(())
    }

    fn trigger(&self, selection: &Selection, abis: &[Abi]) -> Result<Option<CallFilter>, Error> {
        let trigger = self.trigger.as_deref().map(|text| {
            let expressions = vec![(Selection::all(), Expression::parse(text)?)];
            let criteria = Criteria { expressions, ..Criteria::default() };
            CallFilter::new(criteria, selection.clone(), abis)
        });
        trigger.transpose().map_err(Error::usage)
    }

    /// What the trigger needs of a live trace whose lines are cut at `limit`.
    pub fn searches(&self, selection: &Selection, limit: u64) -> Result<Vec<Search>, Error> {
        Ok(self.trigger(selection, Abi::HOST)?.map_or(Vec::new(), |it| it.searches(limit)))
    }

    /// Call this before the trace starts. `selection` has the calls that the trigger will see.
    pub fn prepare(
        &self,
        target: &Target,
        selection: &Selection,
        abis: &[Abi],
    ) -> Result<Flight, Error> {
        let Some(extent) = self.last else { return Ok(Flight(None)) };
        let trigger = self.trigger(selection, abis)?;
        Ok(Flight(Some(FlightRecorder::new(
            extent,
            self.last_size.unwrap_or(USUAL_SIZE) as usize,
            [&target.processes[..], &target.threads].concat(),
            trigger.map(|filter| Box::new(filter) as Box<dyn Filter>),
        ))))
    }
}
