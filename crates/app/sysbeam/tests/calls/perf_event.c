#include "check.h"
#include <linux/perf_event.h>

#define PLAIN "sample_period=0, sample_type=0, read_format=0, precise_ip=0 /* arbitrary skid */, ...}"

int main(void)
{
	struct perf_event_attr event = { PERF_TYPE_SOFTWARE, 64, PERF_COUNT_SW_DUMMY, { 99 }, PERF_SAMPLE_IP | PERF_SAMPLE_TID,
					 PERF_FORMAT_ID, .disabled = 1, .exclude_kernel = 1, .freq = 1, .precise_ip = 2, .mmap2 = 1 };

	CHECK(perf_event_open, (&event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
	      "perf_event_open({type=PERF_TYPE_SOFTWARE, size=PERF_ATTR_SIZE_VER0, config=PERF_COUNT_SW_DUMMY, sample_freq=99, "
	      "sample_type=PERF_SAMPLE_IP|PERF_SAMPLE_TID, read_format=PERF_FORMAT_ID, disabled=1, exclude_kernel=1, freq=1, "
	      "precise_ip=2 /* requested to have 0 skid */, mmap2=1, ...}, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)");
	event = (struct perf_event_attr){ PERF_TYPE_HW_CACHE, 0, 0x10203 };
	CHECK(perf_event_open, (&event, 0, -1, -1, 0x100),
	      "perf_event_open({type=PERF_TYPE_HW_CACHE, size=0 /* PERF_ATTR_SIZE_??? */, config=PERF_COUNT_HW_CACHE_RESULT_MISS<<16|"
	      "PERF_COUNT_HW_CACHE_OP_PREFETCH<<8|PERF_COUNT_HW_CACHE_DTLB, " PLAIN ", 0, -1, -1, 0x100 /* PERF_FLAG_??? */)");
	event = (struct perf_event_attr){ 99, 72, 5 };
	CHECK(perf_event_open, (&event, 0, -1, -1, 0),
	      "perf_event_open({type=0x63 /* PERF_TYPE_??? */, size=PERF_ATTR_SIZE_VER1, config=0x5, " PLAIN ", 0, -1, -1, 0)");
	CHECK(perf_event_open, (NULL, 0, -1, -1, 0), "perf_event_open(NULL, 0, -1, -1, 0)");
	CHECK(perf_event_open, (UNMAPPED, 0, -1, -1, 0), "perf_event_open(" UNMAPPED_TEXT ", 0, -1, -1, 0)");
}
