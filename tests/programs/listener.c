/* A thread waits on a socket until the main thread, which has slept, stops and joins it. */
#include "check.h"

#include <sys/socket.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static enum { STARTING, LISTENING, STOPPED } state;
static int sockets[2];

static void *listen_for_orders(void *unused)
{
    char order;
    pthread_mutex_lock(&lock);
    state = LISTENING;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    CHECK(recv(sockets[0], &order, 1, 0) == 1);
    pthread_mutex_lock(&lock);
    state = STOPPED;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pthread_mutex_lock(&lock);
    pthread_t listener = start_thread(listen_for_orders, NULL);
    while (state == STARTING)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    usleep(500000);
    CHECK(send(sockets[1], "q", 1, 0) == 1);
    pthread_join(listener, NULL);
    pthread_mutex_lock(&lock);
    CHECK(state == STOPPED);
    return pthread_mutex_unlock(&lock);
}
