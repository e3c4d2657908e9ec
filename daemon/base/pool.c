#include "daemon/base/pool.h"

#include "daemon/base/thread_pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(address, size) (void)0
#endif

enum {
    GRAIN = 64 * 1024,
    LEAST_PINNED = 4 * GRAIN, /* pinning a smaller buffer does not speed its upload */
    IDLE_SHARE = 16,          /* idle buffers of other sizes may keep 1/16 of the budget */
    SHARED_SHARE = 2,         /* half, since a shared frame is copied to be measured */
    LEAST_DEFERRED = 8 * MIB, /* freeing more than this takes a millisecond */
};

struct slot {
    struct buffer buffer;
    struct pool *pool;
    atomic_int users;
    atomic_bool pinned;
    uint8_t *pages;       /* of the pool's own mapping, which is as long as the capacity */
    bool uncounted;       /* until buffer_count */
    bool shared;          /* with another process, and so never used again */
    void (*drop)(void *); /* for adopted memory */
    void *owner;
    struct task task;
    TAILQ_ENTRY(slot) link;
};

TAILQ_HEAD(slots, slot);

struct pool {
    pthread_mutex_t lock;
    struct slots idle; /* most recently used first */
    struct pool_stats stats;
    size_t shared_bytes; /* among the used ones */
    struct backend *backend;
    pool_reclaimer *reclaim;
    void *context;
    struct thread_pool *dropper; /* drops adopted memory, so that no reply waits for that */
};

static struct slot *slot_of(struct buffer *buffer)
{
    return CONTAINER_OF(buffer, struct slot, buffer);
}

struct pool *pool_new(size_t budget_bytes, struct backend *backend, pool_reclaimer *reclaim,
                      void *context)
{
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct pool){.stats.budget_bytes = budget_bytes,
                          .backend = backend,
                          .reclaim = reclaim,
                          .context = context,
                          .dropper = thread_pool_new(1, 1)};
    if (!pool->dropper) {
        free(pool);
        return NULL;
    }
    pthread_mutex_init(&pool->lock, NULL);
    TAILQ_INIT(&pool->idle);
    return pool;
}

static void unmap(struct slot *slot)
{
    if (slot->pinned)
        slot->pool->backend->unpin(slot->pool->backend, slot->pages);
    ASAN_UNPOISON_MEMORY_REGION(slot->pages, slot->buffer.capacity);
    munmap(slot->pages, slot->buffer.capacity);
    free(slot);
}

static void unmap_all(struct slots *slots)
{
    for (struct slot *slot = TAILQ_FIRST(slots), *next; slot; slot = next) {
        next = TAILQ_NEXT(slot, link);
        unmap(slot);
    }
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    thread_pool_free(pool->dropper);
    unmap_all(&pool->idle);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void leave_idle(struct pool *pool, struct slot *slot)
{
    TAILQ_REMOVE(&pool->idle, slot, link);
    pool->stats.idle_bytes -= slot->buffer.capacity;
}

static struct slot *take_idle(struct pool *pool, size_t capacity)
{
    /* A large buffer with room to spare could crowd out the decoded frame that goes with it. */
    size_t slack = capacity < pool->stats.budget_bytes / 16 ? capacity / 4 : GRAIN;
    struct slot *slot;
    TAILQ_FOREACH (slot, &pool->idle, link)
        if (slot->buffer.capacity >= capacity && slot->buffer.capacity <= capacity + slack) {
            leave_idle(pool, slot);
            break;
        }
    return slot;
}

/* Moves the oldest idle buffers to `spent`, until the rest fit both this and the budget. */
static void trim_idle(struct pool *pool, size_t most_bytes, struct slots *spent)
{
    const struct pool_stats *stats = &pool->stats;
    while (stats->idle_bytes > most_bytes ||
           stats->used_bytes + stats->idle_bytes > stats->budget_bytes) {
        struct slot *oldest = TAILQ_LAST(&pool->idle, slots);
        leave_idle(pool, oldest);
        TAILQ_INSERT_TAIL(spent, oldest, link);
    }
}

/* What may stay idle once new memory has been needed. */
static size_t idle_share(const struct pool *pool)
{
    return pool->stats.budget_bytes / IDLE_SHARE;
}

static void refund(struct pool *pool, size_t capacity)
{
    pthread_mutex_lock(&pool->lock);
    pool->stats.used_bytes -= capacity;
    pthread_mutex_unlock(&pool->lock);
}

size_t pool_cost(size_t size)
{
    return round_up(size, GRAIN);
}

size_t pool_mib_for(size_t size)
{
    return size / MIB + (size % MIB > 0);
}

bool pool_could_hold(const struct pool *pool, size_t size, struct error *err)
{
    return size <= pool->stats.budget_bytes ||
           error_set(err, ERR_TOO_LARGE,
                     "this needs at least %zu MiB so far, and pool_mib is %zu; send a smaller "
                     "frame, or raise pool_mib well past that, as later steps take more",
                     pool_mib_for(size), pool_mib_for(pool->stats.budget_bytes));
}

/* Shared buffers do not come back by themselves, so waiting may be of no use. */
static bool error_no_room(size_t capacity, size_t shared_bytes, struct error *err)
{
    if (shared_bytes == 0)
        return error_set(err, ERR_BUSY,
                         "the frame pool has no room for %zu more bytes; try again shortly",
                         capacity);
    return error_set(err, ERR_BUSY,
                     "the frame pool has no room for %zu more bytes, and shared buffers hold %zu "
                     "MiB of it; if this lasts, borrow less or raise pool_mib",
                     capacity, pool_mib_for(shared_bytes));
}

/* Counts so many bytes as used. Given `idle`, it first tries to put an idle slot there instead. */
static bool charge(struct pool *pool, size_t capacity, size_t most_idle, struct slot **idle,
                   struct error *err)
{
    struct pool_stats *stats = &pool->stats;
    bool room = false;
    size_t short_bytes = 0, shared_bytes = 0;
    do {
        struct slots spent = TAILQ_HEAD_INITIALIZER(spent);
        pthread_mutex_lock(&pool->lock);
        bool reused = idle && (*idle = take_idle(pool, capacity));
        short_bytes = stats->used_bytes + capacity - stats->budget_bytes;
        shared_bytes = pool->shared_bytes;
        room = reused || stats->used_bytes + capacity <= stats->budget_bytes;
        if (room)
            stats->used_bytes += reused ? (*idle)->buffer.capacity : capacity;
        if (room && !reused)
            trim_idle(pool, most_idle, &spent);
        pthread_mutex_unlock(&pool->lock);
        unmap_all(&spent);
    } while (!room && pool->reclaim && pool->reclaim(pool->context, short_bytes));
    return room || error_no_room(capacity, shared_bytes, err);
}

/* With no memory yet. NULL on failure. */
static struct slot *new_slot(struct pool *pool, size_t capacity, struct error *err)
{
    struct slot *slot = alloc_zeroed(sizeof *slot, err);
    if (slot) {
        slot->pool = pool;
        slot->buffer.capacity = capacity;
    }
    return slot;
}

/* With the pages of that file, or with private ones for -1. NULL on failure. */
static struct slot *map_slot(struct pool *pool, size_t capacity, int file, struct error *err)
{
    struct slot *slot = new_slot(pool, capacity, err);
    if (!slot)
        return NULL;
    slot->shared = file >= 0;
    slot->pages = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                       slot->shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    if (slot->pages == MAP_FAILED) {
        free(slot);
        error_no_memory(err);
        return NULL;
    }
    madvise(slot->pages, capacity, MADV_HUGEPAGE);
    return slot;
}

static struct buffer *hand_out(struct slot *slot, size_t size)
{
    slot->users = 1;
    slot->buffer.data = slot->pages;
    slot->buffer.size = size;
    ASAN_POISON_MEMORY_REGION(slot->pages, slot->buffer.capacity);
    ASAN_UNPOISON_MEMORY_REGION(slot->pages, size);
    return &slot->buffer;
}

struct buffer *pool_take(struct pool *pool, size_t size, struct error *err)
{
    size_t capacity = size > 0 ? pool_cost(size) : GRAIN;
    struct slot *slot = NULL;
    if (!pool_could_hold(pool, size, err) || !charge(pool, capacity, idle_share(pool), &slot, err))
        return NULL;
    if (slot || (slot = map_slot(pool, capacity, -1, err)))
        return hand_out(slot, size);
    refund(pool, capacity);
    return NULL;
}

struct buffer *pool_take_uncounted(struct pool *pool, size_t size)
{
    struct error ignored;
    if (!pool_could_hold(pool, size, &ignored))
        return NULL;
    struct slots spent = TAILQ_HEAD_INITIALIZER(spent);
    pthread_mutex_lock(&pool->lock);
    struct slot *slot = take_idle(pool, pool_cost(size));
    if (!slot)
        trim_idle(pool, idle_share(pool), &spent);
    pthread_mutex_unlock(&pool->lock);
    unmap_all(&spent);
    if (!slot && !(slot = map_slot(pool, pool_cost(size), -1, &ignored)))
        return NULL;
    slot->uncounted = true;
    return hand_out(slot, size);
}

bool buffer_count(struct buffer *buffer, struct error *err)
{
    struct slot *slot = slot_of(buffer);
    slot->uncounted = !charge(slot->pool, buffer->capacity, SIZE_MAX, NULL, err);
    return !slot->uncounted;
}

bool pool_could_share(const struct pool *pool, size_t size, struct error *err)
{
    return size <= pool->stats.budget_bytes / SHARED_SHARE ||
           error_set(err, ERR_TOO_LARGE,
                     "shared buffers may take half of pool_mib, which is %zu; borrow less, or "
                     "raise pool_mib well past %zu",
                     pool_mib_for(pool->stats.budget_bytes), SHARED_SHARE * pool_mib_for(size));
}

static bool charge_shared(struct pool *pool, size_t capacity, struct error *err)
{
    pthread_mutex_lock(&pool->lock);
    size_t taken = pool->shared_bytes;
    bool room = taken + capacity <= pool->stats.budget_bytes / SHARED_SHARE;
    pool->shared_bytes += room ? capacity : 0;
    pthread_mutex_unlock(&pool->lock);
    return room || error_set(err, ERR_BUSY,
                             "shared buffers may take half of pool_mib, and have %zu MiB already; "
                             "give one back, or raise pool_mib",
                             pool_mib_for(taken));
}

static void refund_shared(struct pool *pool, size_t capacity)
{
    pthread_mutex_lock(&pool->lock);
    pool->shared_bytes -= capacity;
    pthread_mutex_unlock(&pool->lock);
}

struct buffer *pool_share(struct pool *pool, int file, size_t size, struct error *err)
{
    size_t capacity = pool_cost(size);
    if (!charge_shared(pool, capacity, err))
        return NULL;
    if (charge(pool, capacity, idle_share(pool), NULL, err)) {
        struct slot *slot = map_slot(pool, capacity, file, err);
        if (slot)
            return hand_out(slot, size);
        refund(pool, capacity);
    }
    refund_shared(pool, capacity);
    return NULL;
}

struct buffer *pool_take_beside(struct pool *pool, size_t size, size_t beside, struct error *err)
{
    return pool_could_hold(pool, beside + size, err) ? pool_take(pool, size, err) : NULL;
}

struct buffer *pool_adopt(struct pool *pool, void *data, size_t size, void (*drop)(void *),
                          void *owner, struct error *err)
{
    size_t capacity = pool_cost(size);
    if (!pool_could_hold(pool, size, err) || !charge(pool, capacity, idle_share(pool), NULL, err))
        return NULL;
    struct slot *slot = new_slot(pool, capacity, err);
    if (!slot) {
        refund(pool, capacity);
        return NULL;
    }
    slot->users = 1;
    slot->buffer.data = data;
    slot->buffer.size = size;
    slot->drop = drop;
    slot->owner = owner;
    return &slot->buffer;
}

struct pool_stats pool_stats(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_stats stats = pool->stats;
    pthread_mutex_unlock(&pool->lock);
    return stats;
}

struct buffer *buffer_hold(struct buffer *buffer)
{
    slot_of(buffer)->users++;
    return buffer;
}

static void drop_adopted(struct task *task)
{
    struct slot *slot = CONTAINER_OF(task, struct slot, task);
    slot->drop(slot->owner);
    free(slot);
}

/* An uncounted buffer is new to the budget, so older ones may have to go for it. */
static void make_idle(struct pool *pool, struct slot *slot)
{
    struct slots spent = TAILQ_HEAD_INITIALIZER(spent);
    ASAN_POISON_MEMORY_REGION(slot->pages, slot->buffer.capacity);
    pthread_mutex_lock(&pool->lock);
    pool->stats.used_bytes -= slot->uncounted ? 0 : slot->buffer.capacity;
    pool->stats.idle_bytes += slot->buffer.capacity;
    slot->uncounted = false;
    TAILQ_INSERT_HEAD(&pool->idle, slot, link);
    trim_idle(pool, SIZE_MAX, &spent);
    pthread_mutex_unlock(&pool->lock);
    unmap_all(&spent);
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer || --slot_of(buffer)->users > 0)
        return;
    struct slot *slot = slot_of(buffer);
    struct pool *pool = slot->pool;
    size_t capacity = buffer->capacity;
    if (slot->drop) {
        struct error ignored;
        slot->task.run = drop_adopted;
        if (capacity < LEAST_DEFERRED || !thread_pool_submit(pool->dropper, &slot->task, &ignored))
            drop_adopted(&slot->task);
        refund(pool, capacity);
    } else if (slot->shared) {
        unmap(slot);
        refund_shared(pool, capacity);
        refund(pool, capacity);
    } else {
        make_idle(pool, slot);
    }
}

void buffer_pin(struct buffer *buffer)
{
    struct slot *slot = slot_of(buffer);
    struct backend *backend = slot->pool->backend;
    if (backend->pin && !slot->drop && buffer->capacity >= LEAST_PINNED &&
        !atomic_exchange(&slot->pinned, true))
        slot->pinned = backend->pin(backend, slot->pages, buffer->capacity);
}
