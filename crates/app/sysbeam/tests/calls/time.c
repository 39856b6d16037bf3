/* Clocks, sleeps and timers. */
#include "check.h"
#include <signal.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#define ANY_TIME "{tv_sec=<*>, tv_nsec=<*>}"
#define NO_TIMER "{it_interval={tv_sec=0, tv_nsec=0}, it_value={tv_sec=0, tv_nsec=0}}"

static void ignore(int signal)
{
}

/* The timer repeats, so a signal that comes before the call does no harm. */
static void interrupt_every(int microseconds)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	ualarm(microseconds, microseconds);
}

int main(void)
{
	struct timespec now, brief = { 0, 1 }, bad = { -1, -1 };
	struct itimerspec setting = { { 1, 2 }, { 300, 4 } }, old;
	struct itimerval interval = { { 1, 2 }, { 300, 4 } }, old_interval;
	struct sigevent event = { .sigev_value.sival_int = 5, .sigev_signo = SIGUSR1 };
	struct timeval day;
	struct timezone zone;
	struct tms used;
	long seconds;
	int timer;

	CHECK(clock_gettime, (CLOCK_MONOTONIC, &now), "clock_gettime(CLOCK_MONOTONIC, {tv_sec=%ld, tv_nsec=%ld})", now.tv_sec, now.tv_nsec);
	CHECK(clock_gettime, (CLOCK_REALTIME, &now), "clock_gettime(CLOCK_REALTIME, {tv_sec=%ld, tv_nsec=%ld})", now.tv_sec, now.tv_nsec);
	CHECK(clock_gettime, (99, UNMAPPED), "clock_gettime(0x63 /* CLOCK_??? */, 0x1000)");
	CHECK(clock_getres, (-6, NULL), "clock_getres(0xfffffffa /* CLOCK_??? */, NULL)");
	CHECK(clock_getres, (CLOCK_TAI, &now), "clock_getres(CLOCK_TAI, " ANY_TIME ")");
	CHECK(gettimeofday, (&day, &zone), "gettimeofday({tv_sec=%ld, tv_usec=%ld}, {tz_minuteswest=%d, tz_dsttime=%d})", day.tv_sec, day.tv_usec, zone.tz_minuteswest, zone.tz_dsttime);
	CHECK(gettimeofday, (UNMAPPED, NULL), "gettimeofday(0x1000, NULL)");
	CHECK(time, (&seconds), "time([%ld /* <*> */]) = %ld (<*>T<*>)", seconds, seconds);
	CHECK(time, (UNMAPPED), "time(0x1000)");
	CHECK(times, (&used), "times({tms_utime=<*>, tms_stime=<*>, tms_cutime=0, tms_cstime=0})");
	CHECK(times, (NULL), "times(NULL)");

	CHECK(nanosleep, (&brief, &now), "nanosleep({tv_sec=0, tv_nsec=1}, %p)", &now);
	CHECK(nanosleep, (&bad, NULL), "nanosleep({tv_sec=-1, tv_nsec=18446744073709551615}, NULL)");
	CHECK(clock_nanosleep, (CLOCK_REALTIME, TIMER_ABSTIME, &brief, &now), "clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, {tv_sec=0, tv_nsec=1}, %p)", &now);
	CHECK(clock_nanosleep, (CLOCK_BOOTTIME, 2, UNMAPPED, NULL), "clock_nanosleep(CLOCK_BOOTTIME, 0x2 /* TIMER_??? */, 0x1000, NULL)");

	CHECK(alarm, (0), "alarm(0)");
	CHECK(setitimer, (ITIMER_PROF, &interval, &old_interval), "setitimer(ITIMER_PROF, {it_interval={tv_sec=1, tv_usec=2}, it_value={tv_sec=300, tv_usec=4}}, {it_interval={tv_sec=0, tv_usec=0}, it_value={tv_sec=0, tv_usec=0}})");
	CHECK(getitimer, (ITIMER_REAL, &old_interval), "getitimer(ITIMER_REAL, {it_interval={tv_sec=0, tv_usec=0}, it_value={tv_sec=0, tv_usec=0}})");
	CHECK(getitimer, (9, UNMAPPED), "getitimer(0x9 /* ITIMER_??? */, 0x1000)");

	CHECK(timer_create, (CLOCK_MONOTONIC, &event, &timer), "timer_create(CLOCK_MONOTONIC, {sigev_value={sival_int=5, sival_ptr=0x5}, sigev_signo=SIGUSR1, sigev_notify=SIGEV_SIGNAL}, [%d])", timer);
	CHECK(timer_gettime, (timer, &old), "timer_gettime(%d, " NO_TIMER ")", timer);
	CHECK(timer_settime, (timer, 0, &setting, &old), "timer_settime(%d, 0, {it_interval={tv_sec=1, tv_nsec=2}, it_value={tv_sec=300, tv_nsec=4}}, " NO_TIMER ")", timer);
	CHECK(timer_settime, (-1, 3, UNMAPPED, NULL), "timer_settime(-1, TIMER_ABSTIME|0x2, 0x1000, NULL)");
	CHECK(timer_getoverrun, (timer), "timer_getoverrun(%d)", timer);
	CHECK(timer_delete, (timer), "timer_delete(%d)", timer);
	event = (struct sigevent){ .sigev_signo = 34, .sigev_notify = SIGEV_THREAD_ID, ._sigev_un._tid = -7 };
	CHECK(timer_create, (0, &event, NULL), "timer_create(CLOCK_REALTIME, {sigev_signo=SIGRT_2, sigev_notify=SIGEV_THREAD_ID, sigev_notify_thread_id=-7}, NULL)");
	event.sigev_notify = SIGEV_THREAD;
	CHECK(timer_create, (0, &event, NULL), "timer_create(CLOCK_REALTIME, {sigev_signo=SIGRT_2, sigev_notify=SIGEV_THREAD, sigev_notify_function=0xfffffff9, sigev_notify_attributes=NULL}, NULL)");
	event.sigev_notify = 9;
	CHECK(timer_create, (0, &event, NULL), "timer_create(CLOCK_REALTIME, {sigev_signo=34, sigev_notify=0x9 /* SIGEV_??? */}, NULL)");

	timer = CHECK(timerfd_create, (CLOCK_MONOTONIC, O_CLOEXEC | O_NONBLOCK), "timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC|TFD_NONBLOCK)");
	CHECK(timerfd_gettime, (timer, &old), "timerfd_gettime(%d, " NO_TIMER ")", timer);
	CHECK(timerfd_settime, (timer, 1, &setting, &old), "timerfd_settime(%d, TFD_TIMER_ABSTIME, {it_interval={tv_sec=1, tv_nsec=2}, it_value={tv_sec=300, tv_nsec=4}}, " NO_TIMER ")", timer);
	CHECK(timerfd_settime, (-1, -1, NULL, UNMAPPED), "timerfd_settime(-1, TFD_TIMER_ABSTIME|TFD_TIMER_CANCEL_ON_SET|TFD_CLOEXEC|TFD_NONBLOCK|0xfff7f7fc, NULL, 0x1000)");

	brief.tv_sec = 100;
	interrupt_every(200000);
	CHECK(nanosleep, (&brief, &now), "nanosleep({tv_sec=100, tv_nsec=1}, " ANY_TIME ") = ? ERESTART_RESTARTBLOCK (Interrupted by signal)");
	interrupt_every(200000);
	CHECK(clock_nanosleep, (0, 0, &brief, &now), "clock_nanosleep(CLOCK_REALTIME, 0, {tv_sec=100, tv_nsec=1}, " ANY_TIME ") = ? ERESTART_RESTARTBLOCK (Interrupted by signal)");
	interrupt_every(200000);
	CHECK(pause, (), "pause() = ? ERESTARTNOHAND (To be restarted if no handler)");
	interrupt_every(0);
}
