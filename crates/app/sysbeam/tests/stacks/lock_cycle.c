// Two threads deadlock. With an argument, the first thread exits and leaves them to it.
#include <pthread.h>

static pthread_mutex_t a, b;
static pthread_barrier_t both;

static void *transfer_ab(void *unused) {
    pthread_mutex_lock(&a);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&b);
    return unused;
}

static void *transfer_ba(void *unused) {
    pthread_mutex_lock(&b);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&a);
    return unused;
}

int main(int count, char **arguments) {
    pthread_t one, other;
    pthread_barrier_init(&both, 0, 2);
    pthread_create(&one, 0, transfer_ab, 0);
    pthread_create(&other, 0, transfer_ba, 0);
    if (count > 1)
        pthread_exit(0);
    return pthread_join(one, 0);
}
