//! Keeps the kernel's lists of cgroups, and of the places of future ones, in step with the services.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;

use libbpf_rs::{MapCore, MapFlags, MapHandle};
use sysbeam_host::services::{Catalog, Instance, Place, Service, is_populated, locate};
use sysbeam_host::start::write_notice;
use sysbeam_host::{Cgroup, Target, now};
use sysbeam_stream::layout::{RECORD_SERVICE_NAME, ServiceRecord};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::Error;
use zerocopy::IntoBytes;

use super::hashes::{mix, of_name, of_path};
use crate::layout::*;
use crate::loader::loaded::Loaded;
use crate::loader::log::BpfFailing;

/// Names, in the whole trace.
pub const MOST_SERVICES: u32 = 1024;
/// Cgroups and places, at one time.
pub const MOST_ENTRIES: u32 = 16 * MOST_SERVICES;

pub struct ServiceLists {
    lists: MapHandle,
    notices: MapHandle,
    root: Cgroup,
    services: Vec<Service>,
    catalog: Option<Catalog>,
    numbers: HashMap<(&'static str, String), u32>,
    /// The places that the kernel has, each with its service's number.
    places: HashMap<Place, u32>,
}

/// The name is cut where it must be, and the news kept.
fn notice(instance: &Instance, news: &str) -> [u8; NOTICE_SIZE] {
    let mut title = format!("the {} {}", instance.kind, instance.name);
    if title.len() + news.len() >= NOTICE_SIZE {
        while title.len() + news.len() + "...".len() >= NOTICE_SIZE {
            title.pop();
        }
        title += "...";
    }
    let (mut bytes, text) = ([0; NOTICE_SIZE], title + news);
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    bytes
}

impl ServiceLists {
    /// None if the target has no service.
    pub(crate) fn new(loaded: &Loaded, target: &Target) -> Result<Option<ServiceLists>, Error> {
        if target.services.is_empty() {
            return Ok(None);
        }
        let handle =
            |name| MapHandle::try_from(&loaded.map(name)?).bpf_failing_to("share a BPF map");
        Ok(Some(ServiceLists {
            lists: handle("lists")?,
            notices: handle("service_notices")?,
            root: Cgroup::named("/".as_ref())?,
            services: target.services.clone(),
            catalog: target.services.iter().any(Service::is_of_containers).then(Catalog::watching),
            numbers: HashMap::new(),
            places: HashMap::new(),
        }))
    }

    /// Whether the kernel needs help to follow them: a container that is made anew has a new id.
    pub fn can_change(&self) -> bool {
        self.catalog.is_some()
    }

    /// Waits until they may have changed. False once `stop` is readable.
    pub fn wait(&mut self, stop: BorrowedFd) -> bool {
        self.catalog.as_mut().is_some_and(|catalog| catalog.wait(stop))
    }

    fn key_of(&self, place: &Place) -> Option<Listed> {
        Some(match place {
            Place::Name(name) => Listed { list: LIST_CGROUP_NAME, id: of_name(name) },
            Place::Unit(name) => Listed { list: LIST_UNIT, id: mix(of_name(name), self.root.id) },
            Place::Path(path) => {
                let (top, way) = Place::route(path)?;
                Listed { list: LIST_CGROUP_PATH, id: mix(of_path(way), top.id) }
            }
        })
    }

    /// Returns false if the key was listed before.
    fn list(&self, key: Listed, number: u32) -> Result<bool, Error> {
        let was_listed = matches!(self.lists.lookup(key.as_bytes(), MapFlags::ANY), Ok(Some(_)));
        let listed = self.lists.update(key.as_bytes(), number.as_bytes(), MapFlags::ANY);
        listed.bpf_failing_to("list a cgroup").map(|()| !was_listed)
    }

    fn number_of(
        &mut self,
        instance: &Instance,
        send: &mut dyn FnMut(&[u8]),
    ) -> Result<u32, Error> {
        let key = (instance.kind, instance.name.clone());
        if let Some(&number) = self.numbers.get(&key) {
            return Ok(number);
        }
        let service = self.numbers.len() as u32 + 1;
        if service > MOST_SERVICES {
            return Err(Error::other(format!(
                "a trace can follow {MOST_SERVICES} cgroups, units and containers; give a cgroup above them"
            )));
        }
        let notices = ServiceNotices {
            started: notice(instance, " has started"),
            stopped: notice(instance, " has stopped; the trace goes on"),
        };
        let put = self.notices.update(service.as_bytes(), notices.as_bytes(), MapFlags::ANY);
        put.bpf_failing_to("fill a BPF map")?;
        let (mut record, header) = (Vec::new(), header(RECORD_SERVICE_NAME, now()));
        RecordBuilder::new(&mut record, &ServiceRecord { header, service, reserved: 0 })
            .bytes(instance.name.as_bytes());
        send(&record);
        self.numbers.insert(key, service);
        Ok(service)
    }

    /// Brings the lists up to date, once the hooks are attached. `send` gets records, each before
    /// any of the kernel's that needs it. If `is_running`, a cgroup that the hooks have missed is news.
    pub fn update(&mut self, is_running: bool, send: &mut dyn FnMut(&[u8])) -> Result<(), Error> {
        let known = self.catalog.as_mut().map(Catalog::read).unwrap_or_default();
        let instances =
            Vec::from_iter(self.services.iter_mut().flat_map(|it| it.instances(&known)));
        let (mut wanted, mut fresh) = (HashMap::new(), Vec::new());
        for instance in &instances {
            let number = self.number_of(instance, send)?;
            let mut is_fresh = false;
            for place in &instance.places {
                if *wanted.entry(place).or_insert(number) == number
                    && self.places.insert(place.clone(), number) != Some(number)
                {
                    self.key_of(place).map(|key| self.list(key, number)).transpose()?;
                    is_fresh = true;
                }
            }
            fresh.extend(is_fresh.then_some((instance, number)));
        }
        // Only now, so that no cgroup is made between the search and the hook's watch.
        for (instance, number) in fresh {
            for cgroup in locate(&self.root.path, &instance.places) {
                let was_missed = self.list(Listed { list: LIST_CGROUP, id: cgroup.id }, number)?;
                if was_missed && is_running {
                    let loss = "; sysbeam learnt its name late, so its first calls may be missing";
                    let loss = if is_populated(&cgroup) { loss } else { "" };
                    let mut record = Vec::new();
                    let Instance { kind, name, .. } = instance;
                    write_notice(&mut record, &format!("the {kind} {name} has started{loss}"));
                    send(&record);
                }
            }
        }
        for (place, _) in Vec::from_iter(self.places.extract_if(|it, _| !wanted.contains_key(it))) {
            self.key_of(&place).map(|key| self.lists.delete(key.as_bytes()));
        }
        Ok(())
    }
}
