//! Builds the program that the kernel runs around one of a script's:
//!
//! ```text
//! if (admit(ctx)) {
//!         err = fetch(ctx, &a, &b, &c);
//!         finish(ctx, script(ctx, err, a, b, c) ? (err ? 2 : 1) : 0, a, b, c);
//! }
//! return 1; /* 0 would hide the event from every other user of the tracepoint */
//! ```
//!
//! The verifier adds up the stack frames along a chain of calls, so this function has no frame
//! unless it reads arguments from memory, and leaves the work to functions beside the script.

use std::os::fd::RawFd;

use libbpf_rs::libbpf_sys::*;

use super::instruction::FRAME;
use super::{Code, Instruction as I};
use crate::scripts::probe::Fetch;

const CONTEXT: u8 = 6;
const VALUES: [u8; 3] = [7, 8, 9];
const ERROR_SLOT: i16 = -8;
const LOAD_SLOT: i16 = -16;

/// The wrapper's functions; see `bpf/wrapper.bpf.c`.
#[derive(Clone)]
pub struct Hooks {
    pub admit: Code,
    pub finish: Code,
    pub send_text: Code,
    pub send_call: Code,
}

/// The maps whose `perf_event_output` goes to the tracer's ring instead.
#[derive(Clone, Copy, Default)]
pub struct Outputs {
    pub text: Option<RawFd>,
    pub calls: Option<RawFd>,
}

/// All that goes into one wrapped program.
pub struct Wrapping<'a> {
    pub script: &'a Code,
    pub fetches: &'a [Fetch],
    pub outputs: Outputs,
    pub glue_type: u32,
}

impl Wrapping<'_> {
    /// The outermost function names the program for other tools, so it takes the script's name.
    fn outer_type(&self) -> u32 {
        self.script.functions.first().map_or(self.glue_type, |function| function.type_id)
    }

    /// The script's program between the hooks.
    pub fn wrapped(&self, hooks: &Hooks) -> Code {
        let mut main = vec![I::copy(CONTEXT, 1)];
        let admit_call = placeholder(&mut main);
        let refusal = placeholder(&mut main);
        let script_call = self.call_script(&mut main);
        // The script returns an int: only the low half counts.
        main.extend([I::with_value(BPF_LSH, 0, 32), I::set(2, 0)]);
        if self.reads_memory() {
            main.extend([
                I::skip_if(0, BPF_JEQ, 0, 4),
                I::set(2, 1),
                I::load(0, FRAME, ERROR_SLOT),
            ]);
            main.extend([I::skip_if(0, BPF_JEQ, 0, 1), I::set(2, 2)]);
        } else {
            main.extend([I::skip_if(0, BPF_JEQ, 0, 1), I::set(2, 1)]);
        }
        pass_context_and_values(&mut main);
        let finish_call = placeholder(&mut main);
        main[refusal] = I::skip_if(0, BPF_JEQ, 0, (finish_call - refusal) as i16);
        main.extend([I::set(0, 1), I::EXIT]);

        let mut code = Code::default();
        code.append(&main.into(), self.outer_type(), false);
        self.link(&mut code, &[script_call], self.script, true);
        self.redirect_output(&mut code, hooks);
        self.link(&mut code, &[admit_call], &hooks.admit, false);
        self.link(&mut code, &[finish_call], &hooks.finish, false);
        code
    }

    /// For a program that another jumps to: it returns in that one's place, to the wrapper.
    pub fn tail_called(&self, hooks: &Hooks) -> Code {
        let mut code = Code::default();
        code.append(self.script, self.glue_type, true);
        self.redirect_output(&mut code, hooks);
        code
    }

    /// The script's program with made-up arguments and nothing of the wrapper; not to be run.
    pub fn alone(&self) -> Code {
        let mut main = vec![I::copy(CONTEXT, 1), I::call_helper(BPF_FUNC_get_prandom_u32)];
        main.push(I::copy(1, CONTEXT));
        main.extend((2..=5).map(|register| I::copy(register, 0)));
        let script_call = placeholder(&mut main);
        main.extend([I::set(0, 1), I::EXIT]);
        let mut code = Code::default();
        code.append(&main.into(), self.outer_type(), false);
        self.link(&mut code, &[script_call], self.script, true);
        code
    }

    fn reads_memory(&self) -> bool {
        self.fetches.iter().any(|fetch| !fetch.loads.is_empty())
    }

    /// Fetches the arguments, and says where the call of the script belongs.
    fn call_script(&self, main: &mut Vec<I>) -> usize {
        let mut failures = Vec::new();
        for (fetch, value) in self.fetches.iter().zip(VALUES) {
            fetch_into(main, fetch, value, &mut failures);
        }
        main.extend(VALUES.iter().skip(self.fetches.len()).map(|&value| I::set(value, 0)));
        main.push(I::set(2, 0));
        if self.reads_memory() {
            main.push(I::skip(1 + VALUES.len() as i16));
            land(main, &failures);
            main.push(I::copy(2, 0));
            main.extend(VALUES.map(|value| I::set(value, 0)));
            main.push(I::store(FRAME, ERROR_SLOT, 2));
        }
        pass_context_and_values(main);
        placeholder(main)
    }

    /// Sends every `perf_event_output` in `code` through a function that looks at its map. The
    /// helper stays on the last branch, where the verifier checks the script's arguments.
    fn redirect_output(&self, code: &mut Code, hooks: &Hooks) {
        let is_output =
            |&at: &usize| code.instructions[at].helper() == Some(BPF_FUNC_perf_event_output);
        let outputs: Vec<_> = (0..code.instructions.len()).filter(is_output).collect();
        if outputs.is_empty() {
            return;
        }
        let (mut switch, mut to_calls, mut to_text) = (Vec::new(), Vec::new(), Vec::new());
        let Outputs { calls, text } = self.outputs;
        for (map, jumps) in [(calls, &mut to_calls), (text, &mut to_text)] {
            if let Some(map) = map {
                switch.extend(I::wide(0, BPF_PSEUDO_MAP_FD, map));
                jumps.push(switch.len());
                switch.push(I::skip_if_same(2, 0, 0));
            }
        }
        if text.is_some() {
            // puts() passes no context, and must not reach the helper even in the verifier's eyes.
            to_text.push(switch.len());
            switch.push(I::skip_if(1, BPF_JEQ, 0, 0));
        }
        switch.extend([I::call_helper(BPF_FUNC_perf_event_output), I::EXIT]);
        // Jumps, since calls would cost the script a frame. Only the last may have subprograms.
        for (jumps, hook) in [(to_calls, &hooks.send_call), (to_text, &hooks.send_text)] {
            if !jumps.is_empty() {
                land(&mut switch, &jumps);
                switch.extend([I::copy(1, 4), I::copy(2, 5)]);
                switch.extend_from_slice(&hook.instructions);
            }
        }
        self.link(code, &outputs, &switch.into(), false);
    }

    /// Appends `function`, and puts a call of it at each index in `calls`.
    fn link(&self, code: &mut Code, calls: &[usize], function: &Code, described: bool) {
        if !calls.is_empty() {
            let start = code.append(function, self.glue_type, described);
            calls.iter().for_each(|&at| code.instructions[at] = I::call_function(at, start));
        }
    }
}

fn placeholder(code: &mut Vec<I>) -> usize {
    code.push(I::skip(0));
    code.len() - 1
}

/// Makes the jumps at these indexes lead to the next instruction that is added.
fn land(code: &mut [I], jumps: &[usize]) {
    for &at in jumps {
        code[at].offset = (code.len() - at - 1) as i16;
    }
}

fn pass_context_and_values(main: &mut Vec<I>) {
    main.push(I::copy(1, CONTEXT));
    main.extend((3..).zip(VALUES).map(|(argument, value)| I::copy(argument, value)));
}

/// Adds the jumps that are taken with an error code in r0 to `failures`.
fn fetch_into(main: &mut Vec<I>, fetch: &Fetch, value: u8, failures: &mut Vec<usize>) {
    main.push(I::load(value, CONTEXT, fetch.register));
    for &(offset, size) in &fetch.loads {
        main.extend([I::set(1, 0), I::store(FRAME, LOAD_SLOT, 1)]);
        main.extend([I::copy(1, FRAME), I::with_value(BPF_ADD, 1, LOAD_SLOT.into())]);
        main.extend([I::set(2, size.into()), I::copy(3, value), I::with_value(BPF_ADD, 3, offset)]);
        // The kernel's half of the address space is the negative one.
        main.extend([I::skip_if(3, BPF_JSLT, 0, 2), I::call_helper(BPF_FUNC_probe_read_user)]);
        main.extend([I::skip(1), I::call_helper(BPF_FUNC_probe_read_kernel)]);
        failures.push(main.len());
        main.extend([I::skip_if(0, BPF_JNE, 0, 0), I::load(value, FRAME, LOAD_SLOT)]);
    }
    let spare = 64 - i32::from(fetch.shape.bits);
    main.extend([
        I::with_value(BPF_ADD, value, fetch.addend),
        I::with_value(BPF_LSH, value, spare - i32::from(fetch.first_bit)),
        I::with_value(if fetch.shape.signed { BPF_ARSH } else { BPF_RSH }, value, spare),
    ]);
}
