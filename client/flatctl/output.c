#include "client/flatctl/output.h"

#include "client/flatctl/files.h"
#include "client/flatctl/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/*
 * An export looks like an instrument's file, so it is known by this extended attribute. That holds
 * the hash of what was written, since it stays on the file when another program writes over it.
 */
#define MARK "user.flatd.xxh128"

enum target { TARGET_NEW, TARGET_FILE, TARGET_STDOUT, TARGET_STREAM };

static enum target target_of(const char *path, struct stat *status)
{
    struct stat out;
    if (strcmp(path, "-") == 0)
        return TARGET_STDOUT;
    if (stat(path, status) != 0)
        return TARGET_NEW;
    if (fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == status->st_dev &&
        out.st_ino == status->st_ino)
        return TARGET_STDOUT;
    return S_ISCHR(status->st_mode) || S_ISFIFO(status->st_mode) ? TARGET_STREAM : TARGET_FILE;
}

static enum outcome cannot_write(const char *path)
{
    return complain(OUTCOME_REFUSED, "cannot write %s: %m", path);
}

static bool is_expendable(const char *path, struct bytes content, const char *own_start)
{
    char mark[HASH_SIZE] = "", sum[HASH_SIZE];
    struct slice text = bytes_text(content);
    return content.size == 0 || (own_start && take_prefix(&text, own_start)) ||
           (getxattr(path, MARK, mark, HASH_SIZE - 1) > 0 &&
            strcmp(mark, hash_text(content, "", sum)) == 0);
}

/* *same says that the file holds the `wanted` bytes already, so that it can be left as it is. */
static enum outcome check_existing(const char *path, struct bytes wanted, const char *own_start,
                                   bool *same)
{
    size_t size = 0;
    if (!file_is_regular(path))
        return complain(OUTCOME_REFUSED, "cannot write %s: it is not a file", path);
    uint8_t *data = file_load(path, &size);
    if (!data)
        return OUTCOME_REFUSED;
    *same = wanted.data && size == wanted.size && memcmp(data, wanted.data, size) == 0;
    bool expendable = *same || is_expendable(path, (struct bytes){data, size}, own_start);
    free(data);
    if (!expendable)
        return complain(OUTCOME_REFUSED,
                        "%s exists, and flatctl cannot tell that it is its own output; name "
                        "another file, or delete this one first",
                        path);
    return *same || access(path, W_OK) == 0 ? OUTCOME_DONE : cannot_write(path);
}

/* The file that a link leads to is replaced, and not the link. */
static void follow_links(const char *path, char place[PATH_MAX])
{
    if (!realpath(path, place))
        snprintf(place, PATH_MAX, "%s", path);
}

/* A hidden file beside `place`, which a watcher passes over. Gives its descriptor, or -1. */
static int open_draft(const char *place, char draft[PATH_MAX])
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", place);
    snprintf(draft, PATH_MAX, "%s/.flatctl-XXXXXX", dirname(folder));
    return mkostemp(draft, O_CLOEXEC);
}

static bool write_all(int file, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t written = write(file, content.data + done, content.size - done);
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

/* Closes the file, and keeps the errno of the first failure. */
static bool close_after(int file, bool ok)
{
    int cause = errno;
    bool closed = close(file) == 0;
    errno = ok ? errno : cause;
    return ok && closed;
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `old` is the file to replace, or NULL. */
static enum outcome put_in_place(const char *path, struct bytes content, const struct stat *old)
{
    char place[PATH_MAX], draft[PATH_MAX], sum[HASH_SIZE];
    follow_links(path, place);
    int file = open_draft(place, draft);
    if (file < 0)
        return cannot_write(path);
    signal(SIGXFSZ, SIG_IGN); /* a limit on size must leave time to clear up */
    /* Some file systems have no attributes or modes, and some cannot refuse to replace. */
    fsetxattr(file, MARK, hash_text(content, "", sum), HASH_SIZE - 1, 0);
    fchmod(file, old ? old->st_mode & 0777 : usual_mode());
    if (close_after(file, write_all(file, content) && fsync(file) == 0) &&
        (renameat2(AT_FDCWD, draft, AT_FDCWD, place, old ? 0 : RENAME_NOREPLACE) == 0 ||
         (errno == EINVAL && rename(draft, place) == 0)))
        return OUTCOME_DONE;
    enum outcome outcome = cannot_write(path);
    unlink(draft);
    return outcome;
}

enum outcome output_save(const char *path, struct bytes content, const char *own_start)
{
    struct stat status;
    enum target target = target_of(path, &status);
    if (target == TARGET_STDOUT) {
        terminal_expect_data();
        return fwrite(content.data, 1, content.size, stdout) == content.size ? OUTCOME_DONE
                                                                             : cannot_write(path);
    }
    if (target == TARGET_STREAM) {
        int file = open(path, O_WRONLY | O_CLOEXEC);
        return file >= 0 && close_after(file, write_all(file, content)) ? OUTCOME_DONE
                                                                        : cannot_write(path);
    }
    if (target == TARGET_NEW)
        return put_in_place(path, content, NULL);
    bool same = false;
    enum outcome outcome = check_existing(path, content, own_start, &same);
    return outcome != OUTCOME_DONE || same ? outcome : put_in_place(path, content, &status);
}

enum outcome output_check(const char *path, const char *own_start)
{
    struct stat status;
    char place[PATH_MAX];
    bool same;
    enum target target = target_of(path, &status);
    if (target == TARGET_STDOUT || target == TARGET_STREAM)
        return OUTCOME_DONE;
    follow_links(path, place);
    if (access(dirname(place), W_OK) != 0)
        return cannot_write(path);
    return target == TARGET_NEW ? OUTCOME_DONE
                                : check_existing(path, (struct bytes){0}, own_start, &same);
}
