//! What is known of the programs of interest, and what of it the recording has yet to get.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use sysbeam_perfdata::Features;
use sysbeam_perfdata::features::{BpfDetails, BpfProgram, BpfQueries, ProgramDetails};

use crate::host;

/// Fetches programs, and gathers what is new in `news`.
pub(super) struct Inventory {
    kernel: &'static dyn BpfQueries,
    /// Those that are loaded, as far as is known.
    programs: BTreeMap<u32, (BpfProgram, ProgramDetails)>,
    btfs: BTreeSet<u32>,
    boot_time: u64,
    news: Features,
}

impl Inventory {
    pub fn new(kernel: &'static dyn BpfQueries) -> Inventory {
        let boot_time = host::wall_time().saturating_sub(host::since_boot());
        Inventory {
            kernel,
            programs: BTreeMap::new(),
            btfs: BTreeSet::new(),
            boot_time,
            news: Features::default(),
        }
    }

    pub fn take_news(&mut self) -> Features {
        std::mem::take(&mut self.news)
    }

    pub fn program(&self, id: u32) -> Option<&BpfProgram> {
        self.programs.get(&id).map(|(program, _)| program)
    }

    fn details(&self, details: ProgramDetails) -> BpfDetails {
        BpfDetails { boot_time: self.boot_time, programs: vec![details], maps: Vec::new() }
    }

    /// Asks for a program with its BTF and maps, or for its latest run counts.
    pub fn fetch(&mut self, id: u32) -> io::Result<()> {
        let (program, memlock) = self.kernel.program(id)?;
        if self.program(id) == Some(&program) {
            return Ok(());
        }
        let btf = Some(program.btf_id()).filter(|id| *id != 0 && self.btfs.insert(*id));
        let btfs = btf.and_then(|id| self.kernel.btf(id).ok()).into_iter().collect();
        let maps = program.map_ids().filter_map(|id| self.kernel.map(id).ok()).collect();
        let details = match self.programs.remove(&id) {
            Some((_, details)) => details,
            None => ProgramDetails { id, memlock, ..ProgramDetails::default() },
        };
        self.news.add_bpf(
            vec![program.clone()],
            btfs,
            Some(BpfDetails { maps, ..self.details(details.clone()) }),
        );
        self.programs.insert(id, (program, details));
        Ok(())
    }

    /// Keeps what the kernel's records said of a program that could not be asked about.
    pub fn add_remnant(&mut self, program: BpfProgram) {
        let details = ProgramDetails { id: program.id(), ..ProgramDetails::default() };
        self.news.add_bpf(vec![program.clone()], Vec::new(), Some(self.details(details.clone())));
        self.programs.insert(program.id(), (program, details));
    }

    pub fn unloaded(&mut self, id: u32) {
        if let Some((_, details)) = self.programs.remove(&id) {
            let details =
                self.details(ProgramDetails { unload_time: host::since_boot(), ..details });
            self.news.add_bpf(Vec::new(), Vec::new(), Some(details));
        }
    }

    pub fn refresh(&mut self) {
        for id in self.programs.keys().copied().collect::<Vec<_>>() {
            _ = self.fetch(id);
        }
    }

    /// Adds to the attachments; one that has ended stays listed.
    pub fn find_attachments(&mut self, pids: Option<&[u32]>) {
        let programs: Vec<_> = self.programs.values().map(|(program, _)| program).collect();
        let mut changed = BTreeSet::new();
        for (id, attachment) in self.kernel.attachments(&programs, pids) {
            if let Some((_, details)) = self.programs.get_mut(&id)
                && !details.attachments.contains(&attachment)
            {
                details.attachments.push(attachment);
                changed.insert(id);
            }
        }
        for id in changed {
            self.news.add_bpf(
                Vec::new(),
                Vec::new(),
                Some(self.details(self.programs[&id].1.clone())),
            );
        }
    }
}
