/* Scheduling and priorities. */
#include "check.h"

int main(void)
{
	struct { uint32_t size, policy; uint64_t flags; int32_t nice; uint32_t priority; uint64_t runtime, deadline, period; uint32_t least, most, more; } attr = { 48, 3, 1, 19 };
	unsigned long cpus[128] = { 0x8000000000000005, 1 }, time[2];
	int priority = 0, node;

	CHECK(sched_yield, (), "sched_yield()");
	CHECK(sched_setaffinity, (-1, 16, cpus), "sched_setaffinity(-1, 16, [0 2 63 64])");
	CHECK(sched_setaffinity, (-1, 1, cpus), "sched_setaffinity(-1, 1, [0 2])");
	CHECK(sched_setaffinity, (-1, 0, cpus), "sched_setaffinity(-1, 0, [])");
	CHECK(sched_setaffinity, (-1, 8, cpus + 2), "sched_setaffinity(-1, 8, [])");
	CHECK(sched_setaffinity, (0, 8, UNMAPPED), "sched_setaffinity(0, 8, 0x1000)");
	CHECK(sched_getaffinity, (0, 1024, cpus), "sched_getaffinity(0, 1024, [<*>])");
	CHECK(sched_getaffinity, (0, 0, NULL), "sched_getaffinity(0, 0, NULL)");
	CHECK(getcpu, (&priority, &node, NULL), "getcpu([%d], [%d], NULL)", priority, node);
	CHECK(getcpu, (NULL, UNMAPPED, 1), "getcpu(NULL, 0x1000, 0x1)");
	priority = 0;
	CHECK(sched_setscheduler, (0, 0, &priority), "sched_setscheduler(0, SCHED_OTHER, {sched_priority=0})");
	CHECK(sched_getscheduler, (0), "sched_getscheduler(0) = 0 (SCHED_OTHER)");
	RAW(sched_setscheduler, 0, 3, &priority);
	CHECK(sched_getscheduler, (0), "sched_getscheduler(0) = 0x3 (SCHED_BATCH)");
	CHECK(sched_setscheduler, (0, 0x40000003, &priority), "sched_setscheduler(0, SCHED_RESET_ON_FORK|SCHED_BATCH, {sched_priority=0})");
	CHECK(sched_getscheduler, (0), "sched_getscheduler(0) = 0x40000003 (SCHED_RESET_ON_FORK|SCHED_BATCH)");
	CHECK(sched_setscheduler, (0, 99, UNMAPPED), "sched_setscheduler(0, 0x63 /* SCHED_??? */, 0x1000)");
	CHECK(sched_setparam, (0, &priority), "sched_setparam(0, {sched_priority=0})");
	CHECK(sched_getparam, (0, &priority), "sched_getparam(0, {sched_priority=0})");
	CHECK(sched_getparam, (-1, NULL), "sched_getparam(-1, NULL)");
	CHECK(sched_get_priority_max, (1), "sched_get_priority_max(SCHED_FIFO)");
	CHECK(sched_get_priority_min, (4), "sched_get_priority_min(SCHED_ISO)");
	CHECK(sched_get_priority_min, (7), "sched_get_priority_min(SCHED_EXT)");
	CHECK(sched_rr_get_interval, (0, time), "sched_rr_get_interval(0, {tv_sec=%ld, tv_nsec=%ld})", time[0], time[1]);
	CHECK(sched_setattr, (0, &attr, 0), "sched_setattr(0, {size=48, sched_policy=SCHED_BATCH, sched_flags=SCHED_FLAG_RESET_ON_FORK, sched_nice=19, sched_priority=0, sched_runtime=0, sched_deadline=0, sched_period=0}, 0)");
	CHECK(sched_getattr, (0, &attr, 56, 0), "sched_getattr(0, {size=56, sched_policy=SCHED_BATCH, sched_flags=SCHED_FLAG_RESET_ON_FORK, sched_nice=19, sched_priority=0, sched_runtime=%lu, sched_deadline=0, sched_period=0, sched_util_min=%u, sched_util_max=%u}, 56, 0)", attr.runtime, attr.least, attr.most);
	CHECK(sched_getattr, (0, UNMAPPED, 48, 3), "sched_getattr(0, 0x1000, 48, SCHED_GETATTR_FLAG_DL_DYNAMIC|0x2)");
	attr = (typeof(attr)){ 0, 99, 0xe7, -1 };
	CHECK(sched_setattr, (-1, &attr, 1), "sched_setattr(-1, {size=0, sched_policy=0x63 /* SCHED_??? */, sched_flags=SCHED_FLAG_RESET_ON_FORK|SCHED_FLAG_RECLAIM|SCHED_FLAG_DL_OVERRUN|SCHED_FLAG_UTIL_CLAMP_MIN|SCHED_FLAG_UTIL_CLAMP_MAX|0x80, sched_nice=-1, sched_priority=0, sched_runtime=0, sched_deadline=0, sched_period=0}, 0x1)");
	attr = (typeof(attr)){ 56, 99, 8, -1 };
	CHECK(sched_setattr, (-1, &attr, 1), "sched_setattr(-1, {size=56, sched_flags=SCHED_FLAG_KEEP_POLICY, sched_nice=-1, sched_priority=0, sched_runtime=0, sched_deadline=0, sched_period=0, sched_util_min=0, sched_util_max=0}, 0x1)");
	attr = (typeof(attr)){ 60, 99, 16, -1, .more = 1 };
	CHECK(sched_setattr, (-1, &attr, 1), "sched_setattr(-1, {size=60, sched_flags=SCHED_FLAG_KEEP_PARAMS, sched_util_min=0, sched_util_max=0, ...}, 0x1)");
	attr.size = 8;
	CHECK(sched_setattr, (-1, &attr, 1), "sched_setattr(-1, {size=8}, 0x1)");
	CHECK(sched_setattr, (0, NULL, 0), "sched_setattr(0, NULL, 0)");

	CHECK(getpriority, (0, 0), "getpriority(PRIO_PROCESS, 0)");
	CHECK(getpriority, (2, -1), "getpriority(PRIO_USER, -1)");
	CHECK(setpriority, (9, 1, -3), "setpriority(0x9 /* PRIO_??? */, 1, -3)");
	CHECK(ioprio_set, (1, 0, 2 << 13 | 7), "ioprio_set(IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7))");
	CHECK(ioprio_get, (1, 0), "ioprio_get(IOPRIO_WHO_PROCESS, 0) = 16391 (IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7))");
	CHECK(ioprio_set, (9, -1, 5 << 13 | 15), "ioprio_set(0x9 /* IOPRIO_WHO_??? */, -1, IOPRIO_PRIO_VALUE(0x5 /* IOPRIO_CLASS_??? */, 15))");
	CHECK(ioprio_set, (9, -1, -1), "ioprio_set(0x9 /* IOPRIO_WHO_??? */, -1, IOPRIO_PRIO_VALUE(0x7ffff /* IOPRIO_CLASS_??? */, 8191))");
	CHECK(ioprio_set, (9, -1, 7 << 13), "ioprio_set(0x9 /* IOPRIO_WHO_??? */, -1, IOPRIO_PRIO_VALUE(0x7 /* IOPRIO_CLASS_??? */, 0))");
}
