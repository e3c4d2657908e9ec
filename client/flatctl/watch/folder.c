#include "client/flatctl/watch/folder.h"

#include "client/flatctl/files.h"
#include "client/flatctl/part_name.h"
#include "client/flatctl/stack.h"
#include "client/flatctl/watch/group.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* What programs call a file while they write it, and what Windows leaves in folders. */
#define PASSED_OVER "~*,*~,*.tmp,*.part,*.partial,*.filepart,*.crdownload,Thumbs.db,desktop.ini"

#define LARGEST_FILE (4096 * MIB)

struct scan {
    struct folder found;
    size_t capacity;
};

static bool matches(const char *name, const char *patterns)
{
    struct slice rest = slice_of(patterns), pattern;
    do {
        char text[NAME_MAX + 1];
        take_until(&rest, ",", &pattern);
        pattern = slice_trim(pattern, " ");
        snprintf(text, sizeof text, "%.*s", (int)slice_size(pattern), pattern.at);
        if (fnmatch(text, name, FNM_CASEFOLD) == 0)
            return true;
    } while (take_prefix(&rest, ","));
    return false;
}

static void write_stamp(const struct stat *status, char stamp[STAMP_SIZE])
{
    snprintf(stamp, STAMP_SIZE, "%lld.%09ld %lld %lld.%09ld", (long long)status->st_mtime,
             status->st_mtim.tv_nsec, (long long)status->st_size, (long long)status->st_ctime,
             status->st_ctim.tv_nsec);
}

static bool add_file(struct scan *scan, const char *path, const struct stat *status)
{
    struct folder *found = &scan->found;
    if (found->count == scan->capacity) {
        struct watched_file *grown =
            reallocarray(found->files, scan->capacity = 2 * scan->capacity + 64, sizeof *grown);
        if (!grown)
            return false;
        found->files = grown;
    }
    struct watched_file *file = &found->files[found->count++];
    *file = (struct watched_file){strdup(path), name_escaped(path + strlen(found->path) + 1),
                                  .written_s = (double)status->st_mtime +
                                               (double)status->st_mtim.tv_nsec / 1e9,
                                  .steady_since_ms = monotonic_ms()};
    write_stamp(status, file->stamp);
    return file->path && file->name;
}

static void carry_over(const struct watched_file *before, struct watched_file *file)
{
    if (before && strcmp(before->stamp, file->stamp) == 0) {
        file->steady_since_ms = before->steady_since_ms;
        file->not_before_ms = before->not_before_ms;
        file->complained = before->complained;
        file->maybe_unfinished = before->maybe_unfinished;
    }
}

static bool pass_over(const struct folder *folder, const char *path, const char *reason,
                      struct error *err)
{
    if (!folder->passed_over)
        return true;
    char *name = name_escaped(path + strlen(folder->path) + 1);
    bool ok = name && json_object_set_new(folder->passed_over, name, json_string(reason)) == 0;
    free(name);
    return ok || error_no_memory(err);
}

/* NULL for a file to measure, or a folder to look in. */
static const char *reason_to_pass(const char *name, const struct stat *status, bool recursive)
{
    return *name == '.'                 ? "it is hidden"
           : matches(name, PASSED_OVER) ? "its name is a temporary or a system file's"
           : S_ISDIR(status->st_mode)
               ? (recursive ? NULL : "it is a folder; --recursive looks in it")
           : S_ISLNK(status->st_mode)  ? "it is a link"
           : !S_ISREG(status->st_mode) ? "it is not a file"
           : status->st_size == 0      ? "it is empty"
                                       : NULL;
}

/* Links are not followed, and a folder below that cannot be read is left for another time. */
// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds it.
static bool scan_below(struct scan *scan, char path[PATH_MAX], struct error *err)
{
    DIR *listing = opendir(path);
    size_t length = strlen(path);
    if (!listing)
        return length > strlen(scan->found.path)
                   ? pass_over(&scan->found, path, "it cannot be read", err)
                   : error_set(err, ERR_NOT_FOUND, "cannot read %s: %m", path);
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(listing)); path[length] = '\0') {
        const char *name = entry->d_name;
        struct stat status;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            snprintf(path + length, PATH_MAX - length, "/%s", name) >= (int)(PATH_MAX - length) ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!S_ISDIR(status.st_mode) && !matches(name, scan->found.patterns))
            continue;
        const char *reason = reason_to_pass(name, &status, scan->found.recursive);
        if (reason)
            ok = pass_over(&scan->found, path, reason, err);
        else if (S_ISDIR(status.st_mode))
            ok = scan_below(scan, path, err);
        else
            ok = add_file(scan, path, &status) || error_no_memory(err);
    }
    closedir(listing);
    return ok;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct watched_file *)a)->name, ((const struct watched_file *)b)->name);
}

bool folder_scan(struct folder *folder, struct error *err)
{
    struct scan scan = {{folder->path, folder->patterns, folder->recursive, folder->groups_frames,
                         .passed_over = folder->passed_over},
                        .capacity = 0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder->path);
    json_object_clear(folder->passed_over);
    bool ok =
        scan_below(&scan, path, err) && (!folder->groups_frames || group_frames(&scan.found, err));
    if (!ok) {
        folder_clear(&scan.found);
        return false;
    }
    if (scan.found.files)
        qsort(scan.found.files, scan.found.count, sizeof *scan.found.files, by_name);
    for (size_t i = 0; scan.found.files && i < scan.found.count; i++)
        carry_over(folder_find(folder, scan.found.files[i].name), &scan.found.files[i]);
    folder_clear(folder);
    *folder = scan.found;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a group's frames are plain files.
static void free_files(struct watched_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(files[i].path);
        free(files[i].name);
        free_files(files[i].frames, files[i].frame_count);
    }
    free(files);
}

void folder_clear(struct folder *folder)
{
    free_files(folder->files, folder->count);
    folder->files = NULL;
    folder->count = 0;
}

struct watched_file *folder_find(const struct folder *folder, const char *name)
{
    return folder->files ? bsearch(&(struct watched_file){.name = (char *)name}, folder->files,
                                   folder->count, sizeof *folder->files, by_name)
                         : NULL;
}

static bool is_on_local_disk(int descriptor)
{
    static const unsigned local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    bool is_local = false;
    for (size_t i = 0; i < COUNT_OF(local) && (i > 0 || fstatfs(descriptor, &system) == 0); i++)
        is_local |= (unsigned)system.f_type == local[i];
    return is_local;
}

/*
 * The kernel refuses a lease on a file that is open for writing. A network file system refuses one
 * for other reasons too.
 */
static bool is_open_for_writing(int descriptor)
{
    bool open = fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    fcntl(descriptor, F_SETLEASE, F_UNLCK);
    return open;
}

/* Unlike a listing, an open file has the server's own attributes and not a cache's. */
static bool is_as_seen(FILE *stream, const struct watched_file *file, struct stat *status)
{
    char stamp[STAMP_SIZE] = "";
    if (fstat(fileno(stream), status) == 0)
        write_stamp(status, stamp);
    return strcmp(stamp, file->stamp) == 0;
}

/* Only a local disk's times are on this host's clock, and only the time of change cannot be set. */
static double changed_ms(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return monotonic_ms() - 1e3 * (double)(now.tv_sec - status->st_ctime) -
           (double)(now.tv_nsec - status->st_ctim.tv_nsec) / 1e6;
}

static uint8_t *read_whole(FILE *stream, struct watched_file *file, size_t *size, struct error *err)
{
    struct stat status;
    uint8_t *data = NULL;
    error_format(err, ERR_BUSY, "%s is still being written", file->name);
    bool local = is_on_local_disk(fileno(stream));
    if (!is_as_seen(stream, file, &status) || (local && is_open_for_writing(fileno(stream))))
        return NULL;
    if (local)
        file->steady_since_ms = fmin(file->steady_since_ms, changed_ms(&status));
    if ((size_t)status.st_size > LARGEST_FILE)
        error_format(err, ERR_TOO_LARGE, "%s is over %zu MiB, and is passed over", file->name,
                     LARGEST_FILE / MIB);
    else if (!(data = file_read_all(stream, size)))
        error_format(err, ERR_STORAGE_FAILURE, "cannot read %s: %m", file->name);
    else if (is_as_seen(stream, file, &status) && *size == (size_t)status.st_size)
        return data;
    free(data);
    return NULL;
}

static uint8_t *read_file(struct watched_file *file, size_t *size, struct error *err)
{
    FILE *stream = fopen(file->path, "rbe");
    if (!stream) { /* Windows keeps others out of a file that it is writing */
        error_format(err, errno == EBUSY || errno == ENOENT ? ERR_BUSY : ERR_STORAGE_FAILURE,
                     "cannot read %s: %m", file->name);
        return NULL;
    }
    uint8_t *data = read_whole(stream, file, size, err);
    fclose(stream);
    return data;
}

static uint8_t *read_group(struct watched_file *group, size_t *size, struct error *err)
{
    struct bytes files[MOST_FRAMES];
    int count = (int)group->frame_count, loaded = 0;
    double steady_since_ms = -INFINITY;
    if (count > MOST_FRAMES) {
        error_format(err, ERR_BAD_SHAPE, "%s is %d files, and a stack has %d at most", group->name,
                     count, MOST_FRAMES);
        return NULL;
    }
    while (loaded < count &&
           (files[loaded].data = read_file(&group->frames[loaded], &files[loaded].size, err)))
        steady_since_ms = fmax(steady_since_ms, group->frames[loaded++].steady_since_ms);
    uint8_t *bundle = NULL;
    if (loaded == count) {
        group->steady_since_ms = fmin(group->steady_since_ms, steady_since_ms);
        if (!(bundle = stack_bundle(files, count, size)))
            error_no_memory(err);
    }
    stack_free_files(files, loaded);
    return bundle;
}

uint8_t *watched_file_read(struct watched_file *file, size_t *size, struct error *err)
{
    return (file->frames ? read_group : read_file)(file, size, err);
}
