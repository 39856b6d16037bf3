//! Saves the BPF state: the programs at the start, and those that come and go.

mod inventory;
mod watcher;

use std::io::{self, PipeWriter};
use std::sync::mpsc::{Receiver, channel};

use nix::sys::signal::{SigSet, SigmaskHow};
use sysbeam_perfdata::features::BpfQueries;
use sysbeam_perfdata::{Body, Features, KernelSymbol, Origin};
use sysbeam_text::Result;
use watcher::Watcher;

use crate::Output;
use crate::subject::Subject;

enum Change {
    Symbol { origin: Origin, address: u64, size: u32, removed: bool, name: Vec<u8> },
    Program { origin: Origin, id: u32, tag: [u8; 8], loaded: bool },
}

struct News {
    state: Features,
    changes: Vec<Change>,
    lost: u64,
}

pub(crate) struct BpfState {
    kernel: &'static dyn BpfQueries,
    news: Receiver<Result<News>>,
    stop: Option<PipeWriter>,
    /// What the next file begins with.
    carried_over: Features,
    /// Notices of loads and unloads that found no room.
    pub lost: u64,
}

impl BpfState {
    /// Returns once the programs of the start have been read.
    pub fn watch(
        kernel: &'static dyn BpfQueries,
        subject: &Subject,
        scripts: &[u32],
    ) -> Result<BpfState> {
        let ((sender, news), (stopped, stop)) = (channel(), io::pipe()?);
        let (subject, scripts) = (subject.clone(), scripts.to_vec());
        // Signals are for other threads to take.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let spawned =
            std::thread::Builder::new().name("bpf-state".into()).spawn(move || match Watcher::new(
                kernel, &subject, &scripts,
            ) {
                Ok(mut watcher) => {
                    _ = sender.send(Ok(watcher.news(Vec::new())));
                    watcher.run(&stopped, &sender);
                }
                Err(error) => _ = sender.send(Err(error)),
            });
        mask.thread_set_mask()?;
        spawned?;
        let carried_over = news.recv()??.state;
        Ok(BpfState { kernel, news, stop: Some(stop), carried_over, lost: 0 })
    }

    /// Begins a file with the programs that are loaded.
    pub fn describe(&mut self, out: &mut Output) -> io::Result<()> {
        let state = std::mem::take(&mut self.carried_over);
        for program in &state.bpf_programs {
            for (address, size, name) in program.symbols(state.btf_of(program)) {
                let symbol = KernelSymbol { address, size, removed: false, name: name.as_bytes() };
                out.record(0, Origin::default(), &Body::KernelSymbol(symbol))?;
            }
        }
        save(state, out)
    }

    /// Remembers, for the next file, those of this file's programs that are still loaded.
    pub fn carry_over(&mut self, saved: &Features) {
        let (Some(mut details), Ok(loaded)) =
            (saved.bpf_details.clone(), self.kernel.program_ids())
        else {
            return;
        };
        let (mut programs, mut btfs) = (saved.bpf_programs.clone(), saved.btfs.clone());
        programs.retain(|program| loaded.contains(&program.id()));
        details.programs.retain(|program| loaded.contains(&program.id));
        details
            .maps
            .retain(|map| programs.iter().any(|program| program.map_ids().any(|id| id == map.id)));
        btfs.retain(|btf| programs.iter().any(|program| program.btf_id() == btf.id));
        self.carried_over.add_bpf(programs, btfs, Some(details));
    }

    /// Writes what has happened since the last call; with `to_the_end`, all until the watcher stops.
    pub fn write(&mut self, to_the_end: bool, out: &mut Output) -> io::Result<()> {
        self.stop.take_if(|_| to_the_end);
        while let Some(Ok(news)) =
            if to_the_end { self.news.recv().ok() } else { self.news.try_recv().ok() }
        {
            self.lost += news.lost;
            save(news.state, out)?;
            for change in &news.changes {
                match *change {
                    Change::Symbol { origin, address, size, removed, ref name } => {
                        out.record(
                            0,
                            origin,
                            &Body::KernelSymbol(KernelSymbol { address, size, removed, name }),
                        )?;
                    }
                    Change::Program { origin, id, tag, loaded } => {
                        out.record(0, origin, &Body::Bpf { id, tag, loaded })?
                    }
                }
            }
        }
        Ok(())
    }
}

fn save(state: Features, out: &mut Output) -> io::Result<()> {
    state.bpf_details.map_or(Ok(()), |details| out.add_bpf(state.bpf_programs, state.btfs, details))
}
