/* System V IPC and POSIX message queues, in a namespace of their own. */
#include "check.h"
#include <mqueue.h>
#include <sched.h>
#include <signal.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#define OWNER "{uid=0, gid=0, mode=0600}"
#define PERMISSIONS "{uid=0, gid=0, mode=0600, key=0, cuid=0, cgid=0}"

static struct timespec brief = { 0, 1 };
static long buffer[64];

static void memory(void)
{
	int id = CHECK(shmget, (IPC_PRIVATE, 5000, IPC_CREAT | 0600), "shmget(IPC_PRIVATE, 5000, IPC_CREAT|0600)");
	long address = CHECK(shmat, (id, NULL, SHM_RDONLY), "shmat(%d, NULL, SHM_RDONLY) = %#lx", id, ret);

	CHECK(shmget, (-2, 0, 21 << 26 | 0x17c00), "shmget(0xfffffffe, 0, IPC_EXCL|SHM_HUGETLB|SHM_NORESERVE|0x16000|21<<SHM_HUGE_SHIFT|000)");
	CHECK(shmget, (-2, 0, 21 << 26), "shmget(0xfffffffe, 0, 21<<SHM_HUGE_SHIFT|000)");
	CHECK(shmat, (-1, UNMAPPED, -1), "shmat(-1, 0x1000, SHM_RDONLY|SHM_RND|SHM_REMAP|SHM_EXEC|0xffff0fff)");
	CHECK(shmctl, (id, IPC_STAT, buffer), "shmctl(%d, IPC_STAT, {shm_perm=" PERMISSIONS ", shm_segsz=5000, shm_cpid=%d, shm_lpid=%d, shm_nattch=1, shm_atime=<*>, shm_dtime=0, shm_ctime=<*>})", id, getpid(), getpid());
	CHECK(shmctl, (id, IPC_SET, buffer), "shmctl(%d, IPC_SET, {shm_perm=" OWNER "})", id);
	CHECK(shmctl, (0, IPC_INFO, buffer), "shmctl(0, IPC_INFO, {shmmax=%lu, shmmin=1, shmmni=4096, shmseg=4096, shmall=%lu})", buffer[0], buffer[4]);
	CHECK(shmctl, (0, SHM_INFO, buffer), "shmctl(0, SHM_INFO, {used_ids=1, shm_tot=2, shm_rss=0, shm_swp=0, swap_attempts=0, swap_successes=0})");
	CHECK(shmctl, (id, 256 | IPC_STAT, UNMAPPED), "shmctl(%d, IPC_64|IPC_STAT, 0x1000)", id);
	CHECK(shmctl, (id, 99, NULL), "shmctl(%d, 0x63 /* SHM_??? */, NULL)", id);
	CHECK(shmdt, (address), "shmdt(%#lx)", address);
	CHECK(shmctl, (id, IPC_RMID, NULL), "shmctl(%d, IPC_RMID, NULL)", id);
}

static void semaphores(void)
{
	struct sembuf steps[] = { { 0, 1, SEM_UNDO }, { 1, -1, IPC_NOWAIT | 1 } };
	int id = CHECK(semget, (IPC_PRIVATE, 2, 0600), "semget(IPC_PRIVATE, 2, 0600)");

	CHECK(semget, (5, -1, 0x1c00), "semget(0x5, -1, IPC_EXCL|IPC_NOWAIT|0x1000|000)");
	CHECK(semop, (id, steps, 2), "semop(%d, [{sem_num=0, sem_op=1, sem_flg=SEM_UNDO}, {sem_num=1, sem_op=-1, sem_flg=IPC_NOWAIT|0x1}], 2)", id);
	CHECK(semop, (id, UNMAPPED, 1), "semop(%d, 0x1000, 1)", id);
	CHECK(semtimedop, (id, steps, 1, &brief), "semtimedop(%d, [{sem_num=0, sem_op=1, sem_flg=SEM_UNDO}], 1, {tv_sec=0, tv_nsec=1})", id);
	CHECK(semctl, (id, 0, IPC_STAT, buffer), "semctl(%d, 0, IPC_STAT, {sem_perm=" PERMISSIONS ", sem_otime=%ld, sem_ctime=%ld, sem_nsems=2})", id, buffer[6], buffer[8]);
	CHECK(semctl, (id, 0, IPC_SET, buffer), "semctl(%d, 0, IPC_SET, {sem_perm=" OWNER "})", id);
	CHECK(semctl, (id, 0, SEM_INFO, buffer), "semctl(%d, 0, SEM_INFO, {semmap=1024000000, semmni=32000, semmns=1024000000, semmnu=1024000000, semmsl=32000, semopm=500, semume=500, semusz=1, semvmx=32767, semaem=2})", id);
	CHECK(semctl, (id, 1, SETVAL, 17), "semctl(%d, 1, SETVAL, 0x11)", id);
	CHECK(semctl, (id, 1, GETALL, buffer), "semctl(%d, 1, GETALL, %p)", id, buffer);
	CHECK(semctl, (id, 1, GETPID, 0), "semctl(%d, 1, GETPID, NULL)", id);
	CHECK(semctl, (id, 1, 99, 0), "semctl(%d, 1, 0x63 /* SEM_??? */, NULL)", id);
}

static void messages(void)
{
	struct { long type; char text[8]; } message = { 3, "hello" };
	int id = CHECK(msgget, (0x2a, IPC_CREAT | IPC_EXCL | 0600), "msgget(0x2a, IPC_CREAT|IPC_EXCL|0600)");

	CHECK(msgsnd, (id, &message, 5, IPC_NOWAIT), "msgsnd(%d, {mtype=3, mtext=\"hello\"}, 5, IPC_NOWAIT)", id);
	CHECK(msgctl, (id, IPC_STAT, buffer), "msgctl(%d, IPC_STAT, {msg_perm={uid=0, gid=0, mode=0600, key=42, cuid=0, cgid=0}, msg_stime=%ld, msg_rtime=0, msg_ctime=%ld, msg_qnum=1, msg_qbytes=16384, msg_lspid=%d, msg_lrpid=0})", id, buffer[6], buffer[8], getpid());
	CHECK(msgctl, (id, IPC_SET, buffer), "msgctl(%d, IPC_SET, {msg_perm=" OWNER ", msg_qbytes=16384})", id);
	CHECK(msgctl, (id, MSG_INFO, buffer), "msgctl(%d, MSG_INFO, {msgpool=1, msgmap=1, msgmax=8192, msgmnb=16384, msgmni=32000, msgssz=16, msgtql=5, msgseg=65535})", id);
	CHECK(msgrcv, (id, &message, 8, -4, MSG_NOERROR), "msgrcv(%d, {mtype=3, mtext=\"hello\\0\\0\\0\"}, 8, -4, MSG_NOERROR)", id);
	CHECK(msgrcv, (id, &message, 8, 0, -1), "msgrcv(%d, %p, 8, 0, MSG_NOERROR|MSG_EXCEPT|MSG_COPY|IPC_NOWAIT|0xffff87ff)", id, &message);
	CHECK(msgsnd, (id, UNMAPPED, 5, 1), "msgsnd(%d, 0x1000, 5, 0x1 /* MSG_??? */)", id);
	CHECK(msgctl, (id, 99, NULL), "msgctl(%d, 0x63 /* MSG_??? */, NULL)", id);
}

static void queues(void)
{
	struct mq_attr attr = { O_NONBLOCK, 2, 16 }, old;
	int queue = CHECK(mq_open, ("q", O_RDWR | O_CREAT, 0600, &attr), "mq_open(\"q\", O_RDWR|O_CREAT, 0600, {mq_flags=0x800, mq_maxmsg=2, mq_msgsize=16, mq_curmsgs=0})");
	unsigned priority;

	CHECK(mq_open, (NULL, O_RDONLY, 1, 2), "mq_open(NULL, O_RDONLY)");
	CHECK(mq_getsetattr, (queue, &attr, &old), "mq_getsetattr(%d, {mq_flags=O_NONBLOCK, mq_maxmsg=2, mq_msgsize=16, mq_curmsgs=0}, {mq_flags=0, mq_maxmsg=2, mq_msgsize=16, mq_curmsgs=0})", queue);
	CHECK(mq_timedsend, (queue, "hi", 2, 7, &brief), "mq_timedsend(%d, \"hi\", 2, 7, {tv_sec=0, tv_nsec=1})", queue);
	CHECK(mq_timedreceive, (queue, buffer, 16, &priority, NULL), "mq_timedreceive(%d, \"hi\", 16, [7], NULL)", queue);
	CHECK(mq_timedreceive, (queue, UNMAPPED, 16, NULL, &brief), "mq_timedreceive(%d, 0x1000, 16, NULL, {tv_sec=0, tv_nsec=1})", queue);
	CHECK(mq_notify, (queue, &(struct sigevent){ .sigev_notify = SIGEV_NONE }), "mq_notify(%d, {sigev_signo=0, sigev_notify=SIGEV_NONE})", queue);
	CHECK(mq_unlink, ("q"), "mq_unlink(\"q\")");
}

int main(void)
{
	enter_namespaces(CLONE_NEWIPC);
	memory();
	semaphores();
	messages();
	queues();
}
