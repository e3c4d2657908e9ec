#include "daemon/store/frames.h"

#include "daemon/store/calibrations.h"
#include "daemon/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void frame_checksum(struct bytes upload, char checksum[CHECKSUM_SIZE])
{
    frame_checksum_text(XXH3_128bits(upload.data, upload.size), checksum);
}

void frame_checksum_text(XXH128_hash_t hash, char checksum[CHECKSUM_SIZE])
{
    snprintf(checksum, CHECKSUM_SIZE, "%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
}

bool frames_write(struct store *store, const char *id, struct bytes upload, struct error *err)
{
    if (!store_check_writable(store, err))
        return false;
    bool ok =
        file_write(store->frame_dirs[FRAME_DIR_INCOMING], id, upload) ||
        error_set(err, ERR_STORAGE_FAILURE, "cannot write the frame to disk: %s", strerror(errno));
    return health_note(&store->health, ok, err);
}

/* The job has no checksum from before the swap until its result is committed, so after a crash
 * either file is believed. */
bool frames_replace(struct store *store, struct entry *job, struct bytes upload, struct error *err)
{
    int incoming = store->frame_dirs[FRAME_DIR_INCOMING];
    char next[ID_SIZE + sizeof "-next"];
    snprintf(next, sizeof next, "%s-next", job->id);
    return frames_write(store, next, upload, err) &&
           store_write(store, (struct change){entries_forget_checksum, NULL, job}, err) &&
           (renameat(incoming, next, incoming, job->id) == 0 ||
            error_set(err, ERR_STORAGE_FAILURE, "cannot replace the frame of %s: %s", job->id,
                      strerror(errno))) &&
           frames_sync(store, err);
}

bool frames_link(struct store *store, const char *id, const char *name)
{
    return linkat(store->frame_dirs[FRAME_DIR_FRAMES], id, store->frame_dirs[FRAME_DIR_INCOMING],
                  name, 0) == 0;
}

bool frames_sync(struct store *store, struct error *err)
{
    bool ok = fsync(store->frame_dirs[FRAME_DIR_INCOMING]) == 0 ||
              error_set(err, ERR_STORAGE_FAILURE, "cannot sync the frames: %s", strerror(errno));
    return health_note(&store->health, ok, err);
}

/* A file that cannot be moved is still found where it is, and the next start tries again. */
static void move(struct store *store, const char *id, enum frame_dir from, enum frame_dir to)
{
    renameat(store->frame_dirs[from], id, store->frame_dirs[to], id);
}

void frames_stage(struct store *store, const char *id)
{
    move(store, id, FRAME_DIR_FRAMES, FRAME_DIR_INCOMING);
}

/* False when the database cannot say, or not yet. */
static bool is_wanted(struct store *store, const char *id, bool *wanted)
{
    struct entry entry = {0};
    struct error ignored;
    if (strchr(id, CALIBRATION_FILE_MARK))
        return calibrations_want_file(store, id, wanted, &ignored);
    bool known = entries_find(store, id, NULL, &entry, &ignored), is_job = *entry.id && !entry.body;
    *wanted = entry.frame_kept;
    entry_clear(&entry);
    return known && !is_job;
}

void frames_reconcile(struct store *store, const char *id)
{
    bool wanted;
    if (is_wanted(store, id, &wanted))
        move(store, id, FRAME_DIR_INCOMING, wanted ? FRAME_DIR_FRAMES : FRAME_DIR_TRASH);
}

static void reconcile_one(const char *name, void *store)
{
    frames_reconcile(store, name);
}

static void untrash_one(const char *name, void *store)
{
    move(store, name, FRAME_DIR_TRASH, FRAME_DIR_INCOMING);
}

/* The trash too, since a commit that was in doubt may have come back. */
void frames_reconcile_all(struct store *store)
{
    folder_visit(store->frame_dirs[FRAME_DIR_TRASH], untrash_one, store);
    folder_visit(store->frame_dirs[FRAME_DIR_INCOMING], reconcile_one, store);
}

static void unlink_one(const char *name, void *frame_dir)
{
    unlinkat(*(int *)frame_dir, name, 0);
}

/* A backup holds a shared lock on the trash folder. */
void frames_empty_trash(struct store *store)
{
    int *trash = &store->frame_dirs[FRAME_DIR_TRASH];
    pthread_mutex_lock(&store->retention_lock);
    if (!store->health.damaged && !writer_in_doubt(store->writer) &&
        flock(*trash, LOCK_EX | LOCK_NB) == 0) {
        folder_visit(*trash, unlink_one, trash);
        flock(*trash, LOCK_UN);
    }
    pthread_mutex_unlock(&store->retention_lock);
}

int frames_open(const int frame_dirs[FRAME_DIR_COUNT], const char *id)
{
    /* Twice round, since it may move while we look. */
    int file = -1;
    errno = ENOENT;
    for (int i = 0; file < 0 && errno == ENOENT && i < 2 * FRAME_DIR_COUNT; i++)
        file = openat(frame_dirs[i % FRAME_DIR_COUNT], id, O_RDONLY | O_CLOEXEC);
    return file;
}

size_t frames_size(struct store *store, const char *id)
{
    struct stat status;
    int file = frames_open(store->frame_dirs, id);
    size_t size = file >= 0 && fstat(file, &status) == 0 ? status.st_size : 0;
    close_quietly(file);
    return size;
}

static bool read_into(int file, struct buffer *buffer, const char *id, const char *wanted,
                      struct error *err)
{
    ssize_t done = file_read(file, buffer->data, buffer->size);
    if (done < 0)
        return error_set(err, ERR_STORAGE_FAILURE, "cannot read the frame of %s: %s", id,
                         strerror(errno));
    char checksum[CHECKSUM_SIZE];
    frame_checksum((struct bytes){buffer->data, done}, checksum);
    return !*wanted || strcmp(checksum, wanted) == 0 ||
           error_set(err, ERR_FRAME_GONE,
                     "the frame of %s has changed on disk; restore it from a backup", id);
}

struct buffer *frames_read(struct store *store, const char *id, const char *checksum,
                           struct pool *pool, struct error *err)
{
    struct stat status;
    struct buffer *buffer = NULL;
    int file = frames_open(store->frame_dirs, id);
    if (file < 0 || fstat(file, &status) != 0)
        error_set(err, errno == ENOENT ? ERR_FRAME_GONE : ERR_STORAGE_FAILURE,
                  "cannot open the frame of %s: %s", id, strerror(errno));
    else if ((buffer = pool_take(pool, status.st_size, err)) &&
             !read_into(file, buffer, id, checksum, err)) {
        buffer_release(buffer);
        buffer = NULL;
    }
    close_quietly(file);
    return buffer;
}
