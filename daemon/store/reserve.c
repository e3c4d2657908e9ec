#include "daemon/store/reserve.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MOST_OF_THE_DISK 0.25

static void shorten(const struct reserve *reserve, off_t size)
{
    if (ftruncate(reserve->file, size) != 0)
        log_line("cannot give up the disk's reserve: %s", strerror(errno));
}

static void resize(const struct reserve *reserve, long long reusable)
{
    struct statvfs disk;
    struct stat file;
    if (fstatvfs(reserve->file, &disk) != 0 || fstat(reserve->file, &file) != 0)
        return;
    double block = (double)disk.f_frsize,
           room = (double)file.st_size + (double)disk.f_bavail * block,
           whole = fmin(RESERVE_BYTES, MOST_OF_THE_DISK * (double)disk.f_blocks * block),
           wanted = room > 2 * whole ? whole : fmax(whole - (double)reusable, whole / 2);
    off_t size = (off_t)fmin(wanted, room);
    if (size < file.st_size)
        shorten(reserve, size);
    else if (size > file.st_size) /* if this fails, the next top-up tries again */
        posix_fallocate(reserve->file, file.st_size, size - file.st_size);
}

void reserve_release(struct reserve *reserve)
{
    pthread_mutex_lock(&reserve->lock);
    reserve->released = true;
    shorten(reserve, 0);
}

void reserve_restore(struct reserve *reserve, long long reusable)
{
    resize(reserve, reusable);
    reserve->released = false;
    pthread_mutex_unlock(&reserve->lock);
}

void reserve_top_up(struct reserve *reserve, long long reusable)
{
    pthread_mutex_lock(&reserve->lock);
    resize(reserve, reusable);
    pthread_mutex_unlock(&reserve->lock);
}
