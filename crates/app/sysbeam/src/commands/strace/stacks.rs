//! strace's options for stacks.

use clap::ArgAction;
use sysbeam_bpf::events::Stacks;
use sysbeam_perfevent::CallGraph;
use sysbeam_text::Error;

/// strace's default.
const FRAME_LIMIT: u32 = 256;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Stacks")]
pub struct StackArgs {
    /// Print who made each call, and where each signal arrived; twice, or with =source, add source lines
    #[arg(short = 'k', long, value_name = "symbol|source", action = ArgAction::Append, num_args = 0..=1, require_equals = true, default_missing_value = "symbol")]
    stack_trace: Vec<String>,

    /// At most so many frames [default: 256]
    #[arg(long, value_name = "N", value_parser = frame_limit, requires = "stack_trace")]
    stack_trace_frame_limit: Option<u32>,
}

fn frame_limit(text: &str) -> Result<u32, &'static str> {
    match text {
        "unlimited" => Ok(u32::MAX),
        _ => text
            .parse()
            .ok()
            .filter(|&limit| limit > 0)
            .ok_or("give a number above 0, or `unlimited`"),
    }
}

impl StackArgs {
    /// How many frames are shown; 0 without `-k`.
    pub fn limit(&self) -> u32 {
        if self.stack_trace.is_empty() {
            0
        } else {
            self.stack_trace_frame_limit.unwrap_or(FRAME_LIMIT)
        }
    }

    pub fn shows_sources(&self) -> bool {
        self.stack_trace.len() > 1 || self.stack_trace.iter().any(|mode| mode == "source")
    }

    pub fn resolve(&self) -> Result<Option<Stacks>, Error> {
        if let Some(mode) =
            self.stack_trace.iter().find(|it| !["symbol", "source"].contains(&it.as_str()))
        {
            return Err(Error::usage(format!(
                "`{mode}` is no kind of stack trace; there are symbol and source"
            )));
        }
        // strace reads as much of the stack as it needs.
        let (user, limit) = (CallGraph::Dwarf(CallGraph::LARGEST_COPY), self.limit());
        Ok((limit > 0).then_some(Stacks {
            user,
            limit,
            has_lines: self.shows_sources(),
            ..Stacks::USUAL
        }))
    }
}
