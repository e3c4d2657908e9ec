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
    LEAST_DEFERRED = 8 * MIB, /* freeing more than this takes a millisecond */
};

struct slot {
    struct buffer buffer;
    struct pool *pool;
    atomic_int users;
    atomic_bool pinned;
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

static void unmap_all(struct slots *slots)
{
    for (struct slot *slot = TAILQ_FIRST(slots), *next; slot; slot = next) {
        next = TAILQ_NEXT(slot, link);
        if (slot->pinned)
            slot->pool->backend->unpin(slot->pool->backend, slot->buffer.data);
        ASAN_UNPOISON_MEMORY_REGION(slot->buffer.data, slot->buffer.capacity);
        munmap(slot->buffer.data, slot->buffer.capacity);
        free(slot);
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
            pool->stats.used_bytes += slot->buffer.capacity;
            break;
        }
    return slot;
}

/* Counts new memory as used, and moves the idle buffers that must go for it to `spent`. */
static bool make_room(struct pool *pool, size_t capacity, struct slots *spent)
{
    struct pool_stats *stats = &pool->stats;
    if (stats->used_bytes + capacity > stats->budget_bytes)
        return false;
    stats->used_bytes += capacity;
    while (stats->idle_bytes > stats->budget_bytes / IDLE_SHARE ||
           stats->used_bytes + stats->idle_bytes > stats->budget_bytes) {
        struct slot *oldest = TAILQ_LAST(&pool->idle, slots);
        leave_idle(pool, oldest);
        TAILQ_INSERT_TAIL(spent, oldest, link);
    }
    return true;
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

/* An idle slot if `reuse` allows one, else a new one with no memory yet; either way counted. */
static struct slot *reserve(struct pool *pool, size_t capacity, bool reuse, struct error *err)
{
    struct slot *slot = NULL;
    bool room = false;
    size_t short_bytes = 0;
    do {
        struct slots spent = TAILQ_HEAD_INITIALIZER(spent);
        pthread_mutex_lock(&pool->lock);
        slot = reuse ? take_idle(pool, capacity) : NULL;
        room = slot || make_room(pool, capacity, &spent);
        short_bytes = pool->stats.used_bytes + capacity - pool->stats.budget_bytes;
        pthread_mutex_unlock(&pool->lock);
        unmap_all(&spent);
    } while (!room && pool->reclaim && pool->reclaim(pool->context, short_bytes));
    if (!room) {
        error_set(err, ERR_BUSY, "the frame pool has no room for %zu more bytes; try again shortly",
                  capacity);
        return NULL;
    }
    if (!slot && (slot = calloc(1, sizeof *slot))) {
        slot->pool = pool;
        slot->buffer.capacity = capacity;
    }
    if (!slot) {
        refund(pool, capacity);
        error_no_memory(err);
        return NULL;
    }
    slot->users = 1;
    return slot;
}

struct buffer *pool_take(struct pool *pool, size_t size, struct error *err)
{
    if (!pool_could_hold(pool, size, err))
        return NULL;
    size_t capacity = size > 0 ? round_up(size, GRAIN) : GRAIN;
    struct slot *slot = reserve(pool, capacity, true, err);
    if (!slot)
        return NULL;
    struct buffer *buffer = &slot->buffer;
    if (!buffer->data) {
        void *pages =
            mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) {
            free(slot);
            refund(pool, capacity);
            error_no_memory(err);
            return NULL;
        }
        madvise(pages, capacity, MADV_HUGEPAGE);
        buffer->data = pages;
    }
    buffer->size = size;
    ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
    ASAN_UNPOISON_MEMORY_REGION(buffer->data, size);
    return buffer;
}

struct buffer *pool_take_beside(struct pool *pool, size_t size, size_t beside, struct error *err)
{
    return pool_could_hold(pool, beside + size, err) ? pool_take(pool, size, err) : NULL;
}

struct buffer *pool_adopt(struct pool *pool, void *data, size_t size, void (*drop)(void *),
                          void *owner, struct error *err)
{
    struct slot *slot =
        pool_could_hold(pool, size, err) ? reserve(pool, round_up(size, GRAIN), false, err) : NULL;
    if (!slot)
        return NULL;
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

void buffer_release(struct buffer *buffer)
{
    if (!buffer || --slot_of(buffer)->users > 0)
        return;
    struct slot *slot = slot_of(buffer);
    struct pool *pool = slot->pool;
    if (slot->drop) {
        size_t capacity = buffer->capacity;
        struct error ignored;
        slot->task.run = drop_adopted;
        if (capacity < LEAST_DEFERRED || !thread_pool_submit(pool->dropper, &slot->task, &ignored))
            drop_adopted(&slot->task);
        refund(pool, capacity);
        return;
    }
    ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
    pthread_mutex_lock(&pool->lock);
    pool->stats.used_bytes -= buffer->capacity;
    pool->stats.idle_bytes += buffer->capacity;
    TAILQ_INSERT_HEAD(&pool->idle, slot, link);
    pthread_mutex_unlock(&pool->lock);
}

void buffer_pin(struct buffer *buffer)
{
    struct slot *slot = slot_of(buffer);
    struct backend *backend = slot->pool->backend;
    if (backend->pin && !slot->drop && buffer->capacity >= LEAST_PINNED &&
        !atomic_exchange(&slot->pinned, true))
        slot->pinned = backend->pin(backend, buffer->data, buffer->capacity);
}
