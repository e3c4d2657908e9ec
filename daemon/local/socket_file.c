#include "daemon/local/socket_file.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { OWNER_AND_GROUP = 0660 };

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A daemon that was killed leaves its socket behind. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat found;
    if (lstat(address->sun_path, &found) != 0 || !S_ISSOCK(found.st_mode))
        return;
    int probe = new_socket();
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

bool socket_file_open(struct socket_file *file, const char *path, struct error *err)
{
    *file = (struct socket_file){.socket = -1};
    if (!packet_address(path, &file->address, err))
        return false;
    remove_if_stale(&file->address);
    /* Nobody can connect before listen, so the mode is set in time. */
    return ((file->socket = new_socket()) >= 0 &&
            bind(file->socket, (const struct sockaddr *)&file->address, sizeof file->address) ==
                0 &&
            lstat(path, &file->made) == 0 && chmod(path, OWNER_AND_GROUP) == 0 &&
            listen(file->socket, SOMAXCONN) == 0) ||
           error_set(err, ERR_SYSTEM_FAILURE,
                     "cannot listen on %s: %s; choose another with --socket", path,
                     strerror(errno));
}

void socket_file_close(struct socket_file *file)
{
    struct stat found;
    /* The name may be another daemon's by now. */
    if (file->made.st_ino && lstat(file->address.sun_path, &found) == 0 &&
        found.st_ino == file->made.st_ino && found.st_dev == file->made.st_dev)
        unlink(file->address.sun_path);
    if (file->socket >= 0)
        close(file->socket);
}
