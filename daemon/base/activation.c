#include "daemon/base/activation.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

int activation_socket(enum listener listener)
{
    static const char *const wanted[] = {"http", "zmq", "publish"};
    char **names = NULL;
    int count = sd_listen_fds_with_names(0, &names), found = -1;
    for (int i = 0; i < count; i++) {
        size_t role = 0;
        while (role < COUNT_OF(wanted) && strcmp(names[i], wanted[role]) != 0)
            role++;
        if (role == listener ||
            (role == COUNT_OF(wanted) && count == 1 && listener == LISTENER_HTTP))
            found = SD_LISTEN_FDS_START + i;
        free(names[i]);
    }
    free(names);
    if (found >= 0) /* systemd hands them over blocking */
        fcntl(found, F_SETFL, fcntl(found, F_GETFL) | O_NONBLOCK);
    return found;
}
