//! Options for the source, and for the buffers between it and the output.

use std::path::PathBuf;

use sysbeam_bpf::{Drops, HookKind, RingSize};
use sysbeam_live::{Backend, LiveOptions};

use super::values;

/// A number of pages, or a size with its unit.
pub fn ring_size(text: &str) -> Result<RingSize, String> {
    let number = values::size(text)?;
    let size = if text.ends_with(char::is_alphabetic) {
        RingSize::at_least(number)
    } else {
        RingSize::of_pages(number)
    };
    size.filter(|_| number > 0)
        .ok_or_else(|| "the buffer must be larger than 0 and at most 1G".into())
}

fn directory(text: &str) -> Result<PathBuf, String> {
    Some(PathBuf::from(text))
        .filter(|path| path.is_dir())
        .ok_or_else(|| "there is no such directory".into())
}

fn hook_kind(text: &str) -> Result<HookKind, &'static str> {
    match text {
        "raw" => Ok(HookKind::Raw),
        "classic" => Ok(HookKind::Classic),
        _ => Err("give raw or classic"),
    }
}

fn drops(text: &str) -> Result<Drops, &'static str> {
    let numbers = text.split_once(':').map(|(one_in, seed)| (one_in.parse(), seed.parse()));
    let Some((Ok(one_in @ 1..), Ok(seed))) = numbers else {
        return Err("give two numbers, as in 10:1");
    };
    Ok(Drops { one_in, seed })
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum BackendChoice {
    Auto,
    Bpf,
    Ptrace,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Source and buffers")]
pub struct BufferArgs {
    /// Size of the kernel's buffer: pages, or bytes with K, M or G [default: 16M; 2M for -s]
    #[arg(short = 'm', long, value_name = "SIZE", value_parser = ring_size)]
    pub mmap_pages: Option<RingSize>,

    /// How many such buffers the CPUs share [default: one for every 8 CPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rings: Option<u32>,

    /// How much may wait for a slow output: 32M in memory, the rest in a file [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    spool_size: Option<u64>,

    /// Where that file is made; it has no name there [default: /var/tmp]
    #[arg(long, value_name = "DIR", value_parser = directory)]
    spool_dir: Option<PathBuf>,

    /// Make a traced thread wait when the buffers are full, rather than lose its events
    #[arg(long)]
    lossless: bool,

    /// How calls are captured; ptrace is slower, but needs no privilege and loses nothing [default: auto, BPF where it can be had]
    #[arg(long, value_name = "KIND")]
    backend: Option<BackendChoice>,

    /// For tests and benchmarks: attach the hooks as raw or as classic tracepoints
    #[arg(long, value_name = "KIND", value_parser = hook_kind, hide = true)]
    hooks: Option<HookKind>,

    /// For tests: act as if the kernel skipped one run of the hooks in N, at random
    #[arg(long, value_name = "N:SEED", value_parser = drops, hide = true)]
    drop_hooks: Option<Drops>,

    /// With ptrace, let the calls that are not selected pass at full speed, through a seccomp filter that the command keeps; BPF needs none
    #[arg(long)]
    seccomp_bpf: bool,
}

impl BufferArgs {
    /// All but the ring's size, whose default depends on what is traced.
    pub fn apply(&self, options: &mut LiveOptions) {
        (options.rings, options.lossless) = (self.rings, self.lossless);
        options.uses_seccomp = self.seccomp_bpf;
        (options.hooks, options.drops) = (self.hooks, self.drop_hooks);
        options.backend = match self.backend {
            None | Some(BackendChoice::Auto) => None,
            Some(BackendChoice::Bpf) => Some(Backend::Bpf),
            Some(BackendChoice::Ptrace) => Some(Backend::Ptrace),
        };
        options.spool.size = self.spool_size.unwrap_or(options.spool.size);
        if let Some(directory) = &self.spool_dir {
            options.spool.directory = directory.clone();
        }
    }
}
