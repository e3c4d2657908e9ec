#include "daemon/http/door.h"

#include "optics/common.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { REST_MS = 20, LOST_AFTER_MS = 2000 };

struct door {
    int listener, bell, most;
    struct MHD_Daemon *daemon;
    struct deadlines *deadlines;
    long long dealt;
    pthread_t thread;
    bool started;
};

/* False when the system is short of descriptors or memory. */
static bool admit(struct door *door)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int socket =
        accept4(door->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
    door->dealt +=
        MHD_add_connection(door->daemon, socket, (struct sockaddr *)&peer, size) == MHD_YES;
    return true;
}

static void *keep(void *argument)
{
    struct door *door = argument;
    struct pollfd watched[] = {{.fd = door->bell, .events = POLLIN},
                               {.fd = door->listener, .events = POLLIN}};
    int rested_ms = 0;
    for (bool able = true; !watched[0].revents;) {
        /* A connection that is dropped for want of memory is never reported. */
        if (rested_ms > LOST_AFTER_MS || door->dealt < door->deadlines->opened)
            door->dealt = door->deadlines->opened;
        bool open = able && door->dealt - door->deadlines->closed < door->most;
        int ready = poll(watched, open ? 2 : 1, open ? -1 : REST_MS);
        able = !open || ready <= 0 || !watched[1].revents || admit(door);
        rested_ms = open ? 0 : min_int(rested_ms, LOST_AFTER_MS) + REST_MS;
    }
    return NULL;
}

struct door *door_open(int listener, struct MHD_Daemon *daemon, struct deadlines *deadlines,
                       int most, struct error *err)
{
    struct door *door = malloc(sizeof *door);
    if (!door) {
        close(listener);
        error_no_memory(err);
        return NULL;
    }
    *door = (struct door){listener, eventfd(0, EFD_CLOEXEC), most, daemon, .deadlines = deadlines};
    door->started = door->bell >= 0 && pthread_create(&door->thread, NULL, keep, door) == 0;
    if (door->started)
        return door;
    door_close(door);
    error_set(err, ERR_SYSTEM_FAILURE, "cannot start the thread that accepts HTTP connections");
    return NULL;
}

void door_close(struct door *door)
{
    if (!door)
        return;
    if (door->started) {
        eventfd_write(door->bell, 1);
        pthread_join(door->thread, NULL);
    }
    if (door->bell >= 0)
        close(door->bell);
    close(door->listener);
    free(door);
}
