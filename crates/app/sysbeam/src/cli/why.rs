//! `--why`, which `trace`, `strace` and `trace record` have.

#[derive(Clone, Debug, Default, clap::Args)]
pub struct WhyArgs {
    /// Find out why calls are slow or fail: what they waited for, and who woke them
    #[arg(long = "why", help_heading = "Causes")]
    pub finds_causes: bool,
}
