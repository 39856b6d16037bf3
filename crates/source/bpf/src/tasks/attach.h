/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The walk over all tasks that marks running targets and reports what they wait in. */
#pragma once

#include "calls/calls.h"
#include "programs.h"
#include "signals/signals.h"
#include "stacks/asleep.h"

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

/* Stands in for the state of the task that is looked at, whose own hooks may run at any moment. */
static struct task_state onlooker;

static long step_of_other(__u64 index, struct machine *machine)
{
	return run_step(machine, true);
}

/* Reads the call from the task's saved registers, without waking it. */
static __always_inline void report_waiting(struct task_struct *task, __u64 address, const struct task_state *state)
{
	__u64 regs = address_of((void *)bpf_task_pt_regs(task));
	__s32 number = call_number(regs);

	if (number < 0 || FIELD32(address, task_run_state) == TASK_RUNNING || FIELD32(address, task_flags) & PF_IO_WORKER)
		return;
	onlooker = (struct task_state){ .pid = state->pid, .tid = state->tid, .call_index = call_index(address, regs, number) };
	const struct call_plan *plan = plan_at(onlooker.call_index);
	struct machine machine = { plan && plan->flags & CALL_SELECTED ? claim_scratch(address) : 0, &onlooker, task };

	if (!machine.scratch)
		return;
	save_arguments(&onlooker, regs);
	load_registers(machine.scratch, &onlooker, plan->at_entry);
	bpf_loop(MAX_STEPS_RUN, step_of_other, &machine, 0);
	struct workspace *stack = take_sleeping_stack(task, address, &onlooker);

	/* If it has moved on meanwhile, what was read may be a mixture of two calls. */
	if (FIELD32(address, task_run_state) != TASK_RUNNING && call_number(regs) == number) {
		struct enter_record *record = fill_entry(machine.scratch, &onlooker, regs, number, ENTER_UNDER_WAY | (stack ? ENTER_STACK_FOLLOWS : 0),
							 service_of(machine.scratch->task));

		record->waited = time_asleep(address);
		if (EMIT_WITH_PAYLOADS(machine.scratch, record) && stack) {
			((struct header *)stack->bytes)->time = record->header.time;
			if (!emit_workspace(stack))
				count_lost();
		}
	}
	if (stack)
		release_workspace(stack);
	release_scratch(machine.scratch);
}

/* Returns the task's state if it is listed and was not marked before. */
static __always_inline struct task_state *mark_if_listed(struct task_struct *task, __u64 address)
{
	struct status *now = get_status();

	if (!now || bpf_task_storage_get(&tasks, task, 0, 0))
		return 0;
	if (!is_listed(LIST_PROCESS, visible_id(FIELD64(address, task_leader))) && !is_listed(LIST_THREAD, visible_id(address)) &&
	    !(IS_SET(CONFIG_BY_PROGRAM) && runs_listed_file(address)))
		return 0;
	struct task_state *state = bpf_task_storage_get(&tasks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state) {
		count_uncertain();
		return 0;
	}
	identify(state, address);
	count_live(state);
	now->newly_marked++;
	/* Its exit hook may have run just before the mark. */
	if (FIELD32(address, task_flags) & PF_EXITING)
		count_gone(state);
	return state;
}

SEC("iter.s/task")
int sysbeam_attach(struct task_walk *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	__u64 address = address_of(task);

	if (FIELD32(address, task_flags) & (PF_EXITING | PF_KTHREAD))
		return 0;
	struct task_state *state = IS_SET(CONFIG_EVERY_TASK) ? state_of(task, address) : mark_if_listed(task, address);

	if (!state || state->sequence || state->flags & TASK_BEFORE_EXEC || !is_target(state, address))
		return 0;
	__u64 job_control = FIELD64(address, task_job_control);

	/* The registers of a task that a signal or a debugger has stopped are of a call that is over. */
	if (!(job_control & (JOBCTL_STOPPED | JOBCTL_TRACED)))
		report_waiting(task, address, state);
	else if (job_control & JOBCTL_STOPPED || FIELD32(FIELD64(address, task_signal), signal_flags) & SIGNAL_STOP_STOPPED)
		send_stop(state, address, job_control & JOBCTL_STOP_SIGMASK);
	return 0;
}
