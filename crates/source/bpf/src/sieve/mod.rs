//! The kernel's share of the filters on calls.

use libbpf_rs::OpenObject;
use sysbeam_plan::Sieve;
use sysbeam_text::Error;
use zerocopy::IntoBytes;

use crate::loader::loaded::{Loaded, set_up_maps};

pub fn prepare(object: &mut OpenObject, sieve: &Sieve) -> Result<(), Error> {
    set_up_maps(object, &[".rodata.sieve"], |map| map.set_initial_value(sieve.flags().as_bytes()))?;
    set_up_maps(object, &["rules"], |map| map.set_autocreate(sieve.has_rules()))?;
    set_up_maps(object, &["call_tests"], |map| map.set_autocreate(sieve.tests.is_some()))?;
    set_up_maps(object, &["deferred_entries"], |map| map.set_autocreate(sieve.defers_entries()))
}

pub fn hand_over(loaded: &Loaded, sieve: &Sieve) -> Result<(), Error> {
    if sieve.has_rules() {
        loaded.fill("rules", sieve.rules().as_bytes())?;
    }
    sieve.tests.iter().try_for_each(|tests| loaded.fill("call_tests", tests.tests.as_bytes()))
}
