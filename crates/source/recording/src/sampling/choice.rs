//! Turns the options of `record` into the events to open.

use sysbeam_perfdata::attr::{pmu, sample};
use sysbeam_perfdata::features::TracingData;
use sysbeam_perfevent::selector::{self, Selector};
use sysbeam_perfevent::{Attr, CallGraph, Counter};
use sysbeam_text::{Error, Result};
use sysbeam_tracefmt::Layout;
use sysbeam_tracefmt::tracefs::Tracefs;

use crate::host;

const DEFAULT_FREQUENCY: u64 = 4000;

/// How `record` samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SamplingOptions {
    /// Samples a second.
    pub freq: Option<u64>,
    /// One sample for so many occurrences.
    pub count: Option<u64>,
    /// Call chains by frame pointers, unless `call_graph` says otherwise.
    pub callchains: bool,
    pub call_graph: Option<CallGraph>,
    /// An expression of the kernel's, for the tracepoints.
    pub filter: Option<String>,
    /// Bytes in each CPU's ring.
    pub mmap_pages: Option<u64>,
}

impl SamplingOptions {
    /// The most samples a second that this kernel allows.
    pub fn highest_frequency() -> u64 {
        let limit = host::line("/proc/sys/kernel/perf_event_max_sample_rate".into());
        limit.and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_FREQUENCY)
    }
}

/// An event to open.
pub(super) struct Wanted {
    pub name: String,
    pub attr: Attr,
    /// What to take where the machine lacks it.
    pub otherwise: Option<Counter>,
}

/// The events that `record` takes from the kernel's perf events.
pub struct Choice {
    pub(super) options: SamplingOptions,
    pub(super) events: Vec<Wanted>,
    pub(super) tracing: Option<TracingData>,
}

impl Choice {
    /// `lists` are the arguments of `-e`. With none, it is cycles, or else cpu-clock.
    pub fn new(lists: &[String], options: &SamplingOptions) -> Result<Choice> {
        let mut choice = Choice { options: options.clone(), events: Vec::new(), tracing: None };
        let default = ["cycles".to_owned()];
        for list in if lists.is_empty() { &default } else { lists } {
            selector::split(list).iter().try_for_each(|item| choice.add(&item.parse()?))?;
        }
        match choice.events.first_mut() {
            None => {
                return Err(Error::usage(
                    "-e names no event; `sysbeam list` shows what this kernel has",
                ));
            }
            Some(first) => {
                first.otherwise = Counter::named("cpu-clock").filter(|_| lists.is_empty())
            }
        }
        if options.filter.is_some() && choice.tracing.is_none() {
            return Err(Error::usage("--filter applies to tracepoints, and -e names none"));
        }
        Ok(choice)
    }

    fn add(&mut self, selector: &Selector) -> Result<()> {
        if let Some(counter) = selector.counter() {
            let modifier = if !selector.in_kernel {
                ":u"
            } else if !selector.in_user {
                ":k"
            } else {
                ""
            };
            let attr = self.attr(selector, counter.kind, counter.config)?;
            self.events.push(Wanted {
                name: format!("{}{modifier}", counter.name),
                attr,
                otherwise: None,
            });
            return Ok(());
        }
        let tracefs = Tracefs::open()?;
        let available = tracefs.events()?;
        for (system, name) in selector.expand(&available)? {
            let (attr, name_in_full) = (
                self.attr(selector, pmu::TRACEPOINT, tracefs.id(system, name)?.into())?,
                format!("{system}:{name}"),
            );
            if self.events.iter().any(|event| event.name == name_in_full) {
                continue;
            }
            self.events.push(Wanted { name: name_in_full, attr, otherwise: None });
            let tracing = self.tracing.get_or_insert_with(|| TracingData {
                layout: Layout::NATIVE,
                formats: Vec::new(),
                strings: tracefs.read("printk_formats").unwrap_or_default(),
            });
            tracing.formats.push((system.clone(), tracefs.format_text(system, name)?));
        }
        Ok(())
    }

    fn attr(&self, selector: &Selector, kind: u32, config: u64) -> Result<Attr> {
        let (options, terms) = (&self.options, &selector.terms);
        if terms.count.is_some() {
            return Err(selector
                .mistake("the term `nr` is for tracing; to bound a recording use --max-size")
                .into());
        }
        let mut attr = Attr { type_: kind, config, ..Attr::default() };
        attr.sample_type =
            sample::IDENTIFIER | sample::IP | sample::TID | sample::TIME | sample::CPU;
        if kind == pmu::TRACEPOINT {
            attr.sample_type |= sample::RAW;
        }
        let own = terms.period.is_some() || terms.frequency.is_some();
        match if own { (terms.period, terms.frequency) } else { (options.count, options.freq) } {
            (Some(period), _) => attr.sample_period = period,
            (None, None) if kind == pmu::TRACEPOINT => attr.sample_period = 1,
            (None, frequency) => {
                let most = SamplingOptions::highest_frequency();
                attr.sample_freq = frequency.unwrap_or(DEFAULT_FREQUENCY.min(most));
                attr.set_freq(1);
                // Only here: with it, the kernel takes a software event every time, whatever its period.
                attr.sample_type |= sample::PERIOD;
                if frequency.is_some_and(|frequency| frequency > most) {
                    return Err(Error::usage(format!(
                        "this kernel allows {most} samples a second (kernel.perf_event_max_sample_rate)"
                    )));
                }
            }
        }
        let implied =
            (options.callchains || terms.max_stack.is_some()).then_some(CallGraph::FramePointers);
        match terms.call_graph.or(options.call_graph).or(implied) {
            Some(CallGraph::Dwarf(size)) => {
                attr.sample_type |= sample::CALLCHAIN | sample::REGS_USER | sample::STACK_USER;
                attr.sample_regs_user = sysbeam_symbols::Arch::HOST.perf_mask();
                attr.sample_stack_user = size;
                attr.sample_max_stack = terms.max_stack.unwrap_or(0).try_into().unwrap_or(u16::MAX);
                attr.set_exclude_callchain_user(1);
            }
            Some(CallGraph::FramePointers) => {
                attr.sample_type |= sample::CALLCHAIN;
                attr.sample_max_stack = terms.max_stack.unwrap_or(0).try_into().unwrap_or(u16::MAX);
            }
            Some(CallGraph::None) | None => {}
        }
        attr.set_sample_id_all(1);
        attr.set_exclude_user((!selector.in_user).into());
        attr.set_exclude_kernel((!selector.in_kernel).into());
        Ok(attr)
    }
}
