/* Calls that change the machine: its clock, its names, its log, its modules and its end. */
#include "check.h"
#include <sys/timex.h>
#include <time.h>

#define TIMEX "{modes=0, offset=0, freq=0, maxerror=<*>, esterror=<*>, status=STA_UNSYNC, constant=2, precision=1, tolerance=32768000, time={tv_sec=<*>, tv_usec=<*>}, tick=10000, ppsfreq=0, jitter=0, shift=0, stabil=0, jitcnt=0, calcnt=0, errcnt=0, stbcnt=0, tai=<*>}"

int main(void)
{
	struct timex timex = { 0 };
	long bad_time[2] = { 5, -1 }, segment[4] = { 1, 2, 3, 4 };
	char log[4096] = "";

	CHECK(settimeofday, (bad_time, ((int[]){ -60, 1 })), "settimeofday({tv_sec=5, tv_usec=18446744073709551615}, {tz_minuteswest=-60, tz_dsttime=1})");
	CHECK(settimeofday, (UNMAPPED, NULL), "settimeofday(0x1000, NULL)");
	CHECK(clock_settime, (CLOCK_MONOTONIC, segment), "clock_settime(CLOCK_MONOTONIC, {tv_sec=1, tv_nsec=2})");
	CHECK(adjtimex, (&timex), "adjtimex(" TIMEX ") = 5 (TIME_ERROR)");
	CHECK(clock_adjtime, (0, &timex), "clock_adjtime(CLOCK_REALTIME, " TIMEX ") = 5 (TIME_ERROR)");
	timex.modes = ADJ_MAXERROR | ADJ_TAI;
	CHECK(adjtimex, (&timex), "adjtimex({modes=ADJ_MAXERROR|ADJ_TAI, <*>, tai=2}) = 5 (TIME_ERROR)");
	timex.modes = ADJ_OFFSET_SS_READ;
	CHECK(adjtimex, (&timex), "adjtimex({modes=ADJ_OFFSET_SS_READ, <*>}) = 5 (TIME_ERROR)");
	CHECK(clock_adjtime, (99, &timex), "clock_adjtime(0x63 /* CLOCK_??? */, %p)", &timex);
	CHECK(adjtimex, (NULL), "adjtimex(NULL)");

	CHECK(sethostname, ("guests", 5), "sethostname(\"guest\", 5)");
	CHECK(sethostname, (log, 65), "sethostname(%p, 65)", log);
	CHECK(setdomainname, (UNMAPPED, 1), "setdomainname(0x1000, 1)");
	CHECK(syslog, (10, log, 1), "syslog(10 /* SYSLOG_ACTION_SIZE_BUFFER */)");
	CHECK(syslog, (3, log, 4096), "syslog(3 /* SYSLOG_ACTION_READ_ALL */, \"<*>\"..., 4096)");
	CHECK(syslog, (8, NULL, 1), "syslog(8 /* SYSLOG_ACTION_CONSOLE_LEVEL */, NULL, 1 /* LOGLEVEL_ALERT */)");
	CHECK(syslog, (8, NULL, 0), "syslog(8 /* SYSLOG_ACTION_CONSOLE_LEVEL */, NULL, 0 /* LOGLEVEL_EMERG */)");
	CHECK(syslog, (8, NULL, 8), "syslog(8 /* SYSLOG_ACTION_CONSOLE_LEVEL */, NULL, 8 /* LOGLEVEL_DEBUG+1 */)");
	CHECK(syslog, (8, NULL, 9), "syslog(8 /* SYSLOG_ACTION_CONSOLE_LEVEL */, NULL, 9 /* LOGLEVEL_??? */)");
	CHECK(syslog, (99, UNMAPPED, -1), "syslog(99 /* SYSLOG_ACTION_??? */, 0x1000, -1)");
	CHECK(vhangup, (), "vhangup()");
	CHECK(iopl, (9), "iopl(9)");
	CHECK(ioperm, (0x80, 1, 0), "ioperm(0x80, 0x1, 0)");

	CHECK(init_module, (log, 0, "a=1"), "init_module(%p, 0, \"a=1\")", log);
	CHECK(finit_module, (-1, NULL, 15), "finit_module(-1, NULL, MODULE_INIT_IGNORE_MODVERSIONS|MODULE_INIT_IGNORE_VERMAGIC|MODULE_INIT_COMPRESSED_FILE|0x8)");
	CHECK(delete_module, ("missing", O_NONBLOCK | O_TRUNC | 1), "delete_module(\"missing\", O_NONBLOCK|O_TRUNC|0x1)");
	CHECK(create_module, (1, 2), "create_module(0x1, 0x2)");
	CHECK(get_kernel_syms, (1), "get_kernel_syms(0x1)");
	CHECK(query_module, (1, 2, 3, 4, 5), "query_module(0x1, 0x2, 0x3, 0x4, 0x5)");
	CHECK(reboot, (0xfee1dead, 672274793, 0, NULL), "reboot(LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, LINUX_REBOOT_CMD_CAD_OFF)");
	CHECK(reboot, (1, 2, 0xa1b2c3d4, "why"), "reboot(0x1 /* LINUX_REBOOT_MAGIC1??? */, 0x2 /* LINUX_REBOOT_MAGIC2??? */, LINUX_REBOOT_CMD_RESTART2, \"why\")");
	CHECK(kexec_load, (0x10, 1, segment, 0x3e0101), "kexec_load(0x10, 1, [{buf=0x1, bufsz=2, mem=0x3, memsz=4}], KEXEC_ARCH_X86_64|KEXEC_ON_CRASH|0x100)");
	CHECK(kexec_load, (0, 17, segment, 0x10101), "kexec_load(NULL, 17, %p, 0x10000 /* KEXEC_ARCH_??? */|KEXEC_ON_CRASH|0x100)", segment);
	CHECK(kexec_file_load, (-1, -1, 3, "ro", 0x104), "kexec_file_load(-1, -1, 3, \"ro\\0\", KEXEC_FILE_NO_INITRAMFS|0x100)");
}
