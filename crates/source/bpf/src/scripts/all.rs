//! All the scripts of one trace, from their files to their last records.

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use crate::events::{EventOptions, Stacks};
use crate::{EventLinks, Extension, HookKind, Joining};
use sysbeam_plan::Selection;
use sysbeam_stream::layout::RECORD_NOTICE;
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::{Context, Result, bail};

use crate::scripts::attachment::{Attachment, Planner};
use crate::scripts::calls::{self, Claims};
use crate::scripts::dispatch::Dispatcher;
use crate::scripts::dump::{check_dumpable, dump};
use crate::scripts::layout::HOOK_ONE_CALL;
use crate::scripts::point::{Kernel, Point};
use crate::scripts::script::{CALLS_MAP, Script, TEXT_MAP};
use crate::scripts::sys::perf_event::Site;
use crate::scripts::wrapper::Wrapper;
use crate::scripts::{Compiler, load};

/// The kernel takes its time over each detach. sysbeam does not wait for more than these.
const MOST_AWAITED: usize = 16;

/// Which scripts to run.
#[derive(Clone, Debug, Default)]
pub struct ScriptOptions {
    /// C files, and objects that end in `.o`.
    pub files: Vec<PathBuf>,
    pub compiler: Compiler,
    /// The names of the maps whose entries end the trace.
    pub dumps: Vec<String>,
    /// The stack that comes with each kept event.
    pub stacks: Option<Stacks>,
}

/// Scripts that are ready to join a live trace.
pub struct Scripts {
    scripts: Vec<Script>,
    attachments: Vec<Attachment>,
    claims: Claims,
    selection: Selection,
    dumps: Vec<String>,
    notices: Vec<String>,
    wrapper: Option<Wrapper>,
    /// The wrapped programs, one for each attachment.
    programs: Vec<OwnedFd>,
    dispatchers: Vec<Dispatcher>,
}

impl Scripts {
    /// Compiles the scripts and finds their places; nothing runs yet. Their events are added to
    /// `events`. If `selection` is empty, it becomes the calls that they take over.
    pub fn open(
        options: &ScriptOptions,
        events: &mut EventOptions,
        selection: &mut Selection,
    ) -> Result<Self> {
        let (kernel, mut scripts, mut notices) = (Kernel::default(), Vec::new(), Vec::new());
        for path in &options.files {
            let mut own = Vec::new();
            let script = (options.compiler.object_of(path, &mut own))
                .and_then(|object| Script::open(path, &object, &kernel))
                .with_context(|| path.display().to_string())?;
            own.extend(script.unread_outputs().map(|map| {
                format!("nothing reads the map `{map}`; only {TEXT_MAP} and {CALLS_MAP} are shown")
            }));
            notices.extend(own.iter().map(|notice| format!("{}: {notice}", path.display())));
            scripts.push(script);
        }
        options.dumps.iter().try_for_each(|name| check_dump(&scripts, name))?;
        let mut planner = Planner {
            kernel: &kernel,
            events,
            stacks: options.stacks,
            notices: &mut notices,
            attachments: Vec::new(),
            claims: Claims::default(),
            probe_formats: 0,
            text_event: None,
        };
        planner.add_all(&scripts)?;
        let Planner { mut attachments, claims, .. } = planner;
        // A call's general tracepoint comes before its own, and before the probes on its way.
        attachments.sort_by_key(|attachment| !attachment.is_raw);
        if *selection == Selection::none() && !claims.0.is_empty() {
            (*selection, events.without_calls) = (claims.covered(), false);
        }
        Ok(Self {
            scripts,
            attachments,
            claims,
            selection: selection.clone(),
            dumps: options.dumps.clone(),
            notices,
            wrapper: None,
            programs: Vec::new(),
            dispatchers: Vec::new(),
        })
    }

    fn load(&mut self, trace: &mut Joining<'_>) -> Result<()> {
        let wrapper = Wrapper::new(&trace.maps).context("cannot set up the wrapper for scripts")?;
        self.claims.hand_over(
            &self.selection,
            trace.plan,
            &wrapper.map("scripted_calls")?.handle,
        )?;
        // With --no-syscalls, a script that goes by `syscalls` would otherwise have nothing to do.
        let is_empty = self.selection == Selection::none();
        let told = if is_empty { Selection::all() } else { self.selection.clone() };
        for script in &self.scripts {
            (calls::instruct(script, &told, trace.left_out).and_then(|()| script.load_unwrapped()))
                .with_context(|| script.path.display().to_string())?;
        }
        for attachment in &mut self.attachments {
            let script = &self.scripts[attachment.script];
            if trace.hooks == HookKind::Classic && attachment.dispatch_at.is_some() {
                attachment.hook.flags |= HOOK_ONE_CALL;
            }
            let loaded = script.load_attachment(attachment, &wrapper)?;
            if let Some(tracepoint) = attachment.dispatcher() {
                // The kernel checks that only where a program is attached, which is slow to undo.
                if attachment.may_read_too_far {
                    let blame = || script.blame(&script.programs[attachment.program]);
                    load::attach(&attachment.site, &loaded).with_context(blame)?;
                }
                Dispatcher::enter(
                    &mut self.dispatchers,
                    tracepoint,
                    attachment.hook.number,
                    &loaded,
                )
                .with_context(|| script.blame(&script.programs[attachment.program]))?;
            }
            self.programs.push(loaded);
            if attachment.is_raw {
                script.fill_jump_table(&attachment.hook, &told, &wrapper)?;
            }
        }
        self.wrapper = Some(wrapper);
        Ok(())
    }

    fn attach(&mut self) -> Result<Box<dyn Send>> {
        let (mut events, mut links, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        let mut attached = Vec::new();
        let all = self.attachments.iter().zip(&self.programs);
        for (attachment, loaded) in all.filter(|(it, _)| it.dispatcher().is_none()) {
            let owner = (attachment.script, attachment.program);
            match load::attach(&attachment.site, loaded) {
                Ok(event) => (events.push(event), attached.push(owner)).0,
                Err(cause) => refusals.push((owner, cause)),
            }
        }
        for dispatcher in &self.dispatchers {
            let event = load::attach(&Site::Tracepoint(dispatcher.tracepoint), &dispatcher.program);
            events.push(event.context("the program that chooses scripts by the call")?);
        }
        refusals.dedup_by_key(|(owner, _)| *owner);
        for (owner, cause) in refusals {
            let script = &self.scripts[owner.0];
            let program = &script.programs[owner.1];
            let count = attached.iter().filter(|&&other| other == owner).count();
            // A glob may well match functions that the kernel keeps to itself.
            if count == 0 || !matches!(program.points[0], Point::Probe(_)) {
                return Err(cause.context(script.blame(program)));
            }
            self.notices.push(format!(
                "{}: runs at {count} of {} functions; at the others, {cause}",
                script.blame(program),
                program.points.len()
            ));
        }
        for script in &self.scripts {
            links.extend(
                script.attach_unwrapped().with_context(|| script.path.display().to_string())?,
            );
        }
        Ok(match events.len() > MOST_AWAITED {
            true => Box::new((EventLinks::from(events), links)),
            false => Box::new((events, links)),
        })
    }
}

fn check_dump(scripts: &[Script], name: &str) -> Result<()> {
    let mut found = scripts.iter().filter_map(|script| script.map(name)).peekable();
    if found.peek().is_none() {
        let maps = scripts.iter().flat_map(|script| &script.maps);
        let names: Vec<_> =
            maps.filter(|map| check_dumpable(map).is_ok()).map(|map| &*map.name).collect();
        match names.is_empty() {
            true => bail!("--map-dump: there is no map `{name}`, nor any other that can be listed"),
            false => bail!("--map-dump: there is no map `{name}`, only: {}", names.join(", ")),
        }
    }
    found.try_for_each(check_dumpable)
}

impl Extension for Scripts {
    fn join(&mut self, trace: &mut Joining<'_>) -> Result<Box<dyn Send>> {
        let links = self.load(trace).and_then(|()| self.attach())?;
        trace.notices.append(&mut self.notices);
        let wrapped = self.attachments.iter().zip(&self.programs);
        let attached =
            wrapped.filter(|(it, _)| it.dispatcher().is_none()).map(|(_, it)| it.as_fd());
        let dispatchers = self.dispatchers.iter().map(|it| it.program.as_fd());
        let unwrapped = self.scripts.iter().flat_map(|it| it.object.loaded_programs());
        for program in attached.chain(dispatchers).chain(unwrapped) {
            trace.programs.push(program.try_clone_to_owned()?);
        }
        Ok(links)
    }

    fn write_end(&mut self, records: &mut Vec<u8>, time: u64) {
        let mut notices = Vec::new();
        if let Some(Ok(count @ 1..)) = self.wrapper.as_ref().map(Wrapper::malformed_outputs) {
            notices.push(format!(
                "{count} outputs to {CALLS_MAP} did not begin with all the fields of their \
                 tracepoint, and were not used"
            ));
        }
        for name in &self.dumps {
            for script in &self.scripts {
                match script.map(name).map(|map| dump(map, script.object.btf().as_ref())) {
                    Some(Ok(dump)) => dump.write(records, time),
                    Some(Err(cause)) => notices.push(format!("cannot read `{name}`: {cause}")),
                    None => {}
                }
            }
        }
        for notice in notices {
            RecordBuilder::new(records, &header(RECORD_NOTICE, time)).bytes(notice.as_bytes());
        }
    }
}
