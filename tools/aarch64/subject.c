// Calls whose lines depend on the architecture: registers, numbers, flags and structures.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int count;

static void handle(int signal) { count += signal; }

static void *in_thread(void *unused) {
    access("/in-thread", F_OK);
    return unused;
}

__attribute__((noinline)) static void inner(void) { count += getppid(); }

__attribute__((noinline)) static void outer(void) {
    inner();
    count++;
}

int main(void) {
    struct stat status;
    pthread_t thread;
    int ends[2], file = open("/tmp/marker", O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW, 0640);

    write(file, "hello", 5);
    stat("/tmp/marker", &status);
    open("/nowhere", O_RDONLY | O_DIRECTORY);
    mmap(0, 8192, PROT_READ, MAP_PRIVATE, file, 4096);
    pipe(ends);
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.u64 = 77}});
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, 0);
    raise(SIGUSR1);
    pthread_create(&thread, 0, in_thread, 0);
    pthread_join(thread, 0);
    outer();
    if (!fork())
        execl("/bin/true", "true", "argument", NULL);
    wait(0);
    return 7;
}
