//! Writes steps, hands out registers and patches jumps.

use sysbeam_abi::{Int, Operator};
use zerocopy::FromZeros;

use crate::layout::*;

pub type Register = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Constant(u64),
}

/// A jump whose target is not known yet.
#[must_use]
pub struct Jump(usize);

/// A point to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    steps: usize,
    next_register: Register,
}

pub struct Assembler {
    pub steps: Vec<Step>,
    next_register: Register,
}

pub fn int_flags(int: Int) -> u8 {
    (if int.signed { STEP_SIGNED } else { 0 }) | if int.big_endian { STEP_BIG_ENDIAN } else { 0 }
}

fn operation_of(operator: Operator) -> u8 {
    match operator {
        Operator::Add => OP_ADD,
        Operator::Subtract => OP_SUBTRACT,
        Operator::Multiply => OP_MULTIPLY,
        Operator::Divide => OP_DIVIDE,
        Operator::And => OP_AND,
        Operator::Or => OP_OR,
        Operator::ShiftLeft => OP_SHIFT_LEFT,
        Operator::ShiftRight => OP_SHIFT_RIGHT,
        Operator::Equal => OP_EQUAL,
        Operator::Less => OP_LESS,
        Operator::Min => OP_MIN,
    }
}

impl Assembler {
    /// Step 0 stops, so that 0 can mean "no steps".
    pub fn new() -> Self {
        Assembler {
            steps: vec![Step::new_zeroed()],
            next_register: FIRST_FREE_REGISTER as Register,
        }
    }

    pub fn here(&self) -> u16 {
        self.steps.len() as u16
    }

    pub fn mark(&self) -> Mark {
        Mark { steps: self.steps.len(), next_register: self.next_register }
    }

    /// Frees the registers taken since `mark`, and drops the steps too if none of them captures.
    pub fn keep_if_capturing(&mut self, mark: Mark) -> bool {
        let captures = |step: &Step| {
            matches!(step.operation, OP_BUFFER | OP_STRING | OP_INTERFACE | OP_DESCRIPTOR)
                && step.flags & STEP_IF_NETLINK == 0
        };
        let is_kept = self.steps[mark.steps..].iter().any(captures);
        if !is_kept {
            self.steps.truncate(mark.steps);
        }
        self.next_register = mark.next_register;
        is_kept
    }

    /// Ends the program that began at `start`.
    pub fn stop(&mut self, start: u16) {
        let end = self.here();
        let program = &mut self.steps[start.into()..];
        for step in program.iter_mut().filter(|step| step.target == end) {
            step.target = 0;
        }
        if let Some(last) = program.last_mut() {
            last.flags |= STEP_LAST;
        }
    }

    pub fn fresh(&mut self) -> Register {
        self.next_register += 1;
        self.next_register - 1
    }

    pub fn emit(
        &mut self,
        operation: u8,
        to: Register,
        left: Register,
        right: Operand,
    ) -> &mut Step {
        let mut step = Step { operation, to, left, ..Step::new_zeroed() };
        match right {
            Operand::Register(register) => step.right = register,
            Operand::Constant(value) => (step.flags, step.value) = (STEP_IMMEDIATE, value),
        }
        self.steps.push(step);
        let last = self.steps.len() - 1;
        &mut self.steps[last]
    }

    /// A new register with the operand's value, which may be changed.
    pub fn variable(&mut self, operand: Operand) -> Register {
        let to = self.fresh();
        self.emit(OP_SET, to, 0, operand);
        to
    }

    /// A register that holds the operand, only to be read.
    pub fn register(&mut self, operand: Operand) -> Register {
        match operand {
            Operand::Register(register) => register,
            constant => self.variable(constant),
        }
    }

    /// `left OPERATOR right`. The registers taken since `operands` are free again, but for the result's.
    pub fn combine(
        &mut self,
        operands: Mark,
        operator: Operator,
        left: Operand,
        right: Operand,
    ) -> Operand {
        match (operator, left, right) {
            (_, Operand::Constant(left), Operand::Constant(right)) => {
                Operand::Constant(operator.apply(left, right))
            }
            (Operator::Add, _, Operand::Constant(0))
            | (Operator::Multiply, _, Operand::Constant(1)) => left,
            _ => {
                let left = self.register(left);
                self.next_register = operands.next_register;
                let to = self.fresh();
                self.emit(operation_of(operator), to, left, right);
                Operand::Register(to)
            }
        }
    }

    /// `left OPERATOR right`, leaving both as they are.
    pub fn binary(&mut self, operator: Operator, left: Operand, right: Operand) -> Operand {
        self.combine(self.mark(), operator, left, right)
    }

    /// The integer that the low bytes of `operand` hold.
    pub fn narrow(&mut self, operand: Operand, int: Int) -> Operand {
        match operand {
            Operand::Constant(value) => Operand::Constant(int.value(value)),
            Operand::Register(_) if int.size == 8 && !int.big_endian => operand,
            Operand::Register(from) => {
                let to = self.fresh();
                let step = self.emit(OP_NARROW, to, from, Operand::Register(0));
                (step.size, step.flags) = (int.size, int_flags(int));
                Operand::Register(to)
            }
        }
    }

    pub fn jump(&mut self, operation: u8, left: Register, right: Operand) -> Jump {
        self.emit(operation, 0, left, right);
        Jump(self.steps.len() - 1)
    }

    pub fn jump_always(&mut self) -> Jump {
        self.jump(OP_JUMP, 0, Operand::Constant(0))
    }

    pub fn jump_back(&mut self, target: u16) {
        let jump = self.jump_always();
        self.aim(jump, target);
    }

    pub fn aim(&mut self, jump: Jump, target: u16) {
        self.steps[jump.0].target = target;
    }

    /// Makes `jump` lead to the next step.
    pub fn land(&mut self, jump: Jump) {
        self.aim(jump, self.here());
    }
}
