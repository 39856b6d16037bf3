//! All that runs in the kernel as BPF, and what loads it. Each feature is a folder, with its C beside its Rust.

mod calls;
pub mod causes;
mod counts;
pub mod events;
mod layout;
mod loader;
mod ring;
pub mod scripts;
mod sieve;
mod stacks;
mod stages;
pub mod state;
mod tasks;
mod tracer;
mod uring;

pub use calls::cold::ColdReader;
pub use counts::CountsReader;
pub use events::attach::EventLinks;
pub use loader::extension::{Extension, Joining, TracerMaps};
pub use loader::hooks::Links;
pub use loader::mapped::SharedStatus;
pub use loader::preemption::{Drops, HookKind};
pub use loader::requirements;
pub use loader::settings::Settings;
pub use ring::Rings;
pub use ring::size::{RingLayout, RingSize};
pub use stages::census::Census;
pub use stages::skips::{SkipWatch, Witnesses};
use sysbeam_host::Target;
use sysbeam_text::{Error, ErrorKind, Failing};
pub use tasks::services::ServiceLists;
pub use tracer::{Tracer, try_loading};
