//! The parts of a line that can be switched.

/// What a line shows, as perf's `trace.*` settings and `--no-comm` have it.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub shows_timestamp: bool,
    pub shows_cpu: bool,
    pub shows_service: bool,
    pub shows_duration: bool,
    pub shows_comm: bool,
    /// Without names, zeros show too, or the places would say nothing.
    pub shows_argument_names: bool,
    pub shows_zeros: bool,
    /// `O_RDONLY` in place of `RDONLY`.
    pub shows_prefixes: bool,
    /// A line each for a call's entry and exit, before its own.
    pub shows_samples: bool,
    /// A tracepoint's masks as `0-3,8`.
    pub lists_bitmasks: bool,
    /// Columns from a call's name to its equals sign, at least.
    pub alignment: usize,
}

impl Default for Layout {
    fn default() -> Layout {
        Layout {
            shows_timestamp: true,
            shows_cpu: false,
            shows_service: false,
            shows_duration: true,
            shows_comm: true,
            shows_argument_names: true,
            shows_zeros: false,
            shows_prefixes: false,
            shows_samples: false,
            lists_bitmasks: false,
            alignment: 0,
        }
    }
}
