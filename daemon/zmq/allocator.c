#include "daemon/zmq/allocator.h"

#include "daemon/zmq/imports.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    /* Only a message is this large. What libzmq gives to realloc is far smaller. */
    LEAST_BYTES = 256 * 1024,
    /* Every buffer of the pool begins at a multiple of this, and few blocks from malloc do. */
    PAGE_BYTES = 4096,
};

struct block {
    uintptr_t start, end;
    struct buffer *buffer;
    TAILQ_ENTRY(block) link;
};

static struct pool *source;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The oldest first, since they are mostly freed in that order. */
static TAILQ_HEAD(, block) blocks = TAILQ_HEAD_INITIALIZER(blocks);

static void *allocate(size_t size)
{
    struct block *block = size >= LEAST_BYTES ? malloc(sizeof *block) : NULL;
    struct buffer *buffer = block ? pool_take_uncounted(source, size) : NULL;
    if (!buffer) {
        free(block);
        return malloc(size);
    }
    *block =
        (struct block){(uintptr_t)buffer->data, (uintptr_t)buffer->data + size, .buffer = buffer};
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&blocks, block, link);
    pthread_mutex_unlock(&lock);
    return buffer->data;
}

/* Under the lock. */
static struct block *block_at(const void *address)
{
    struct block *block = TAILQ_FIRST(&blocks);
    while (block && ((uintptr_t)address < block->start || (uintptr_t)address >= block->end))
        block = TAILQ_NEXT(block, link);
    return block;
}

static void release(void *memory)
{
    struct block *block = NULL;
    if (memory && (uintptr_t)memory % PAGE_BYTES == 0) {
        pthread_mutex_lock(&lock);
        if ((block = block_at(memory)))
            TAILQ_REMOVE(&blocks, block, link);
        pthread_mutex_unlock(&lock);
    }
    if (block)
        buffer_release(block->buffer);
    free(block ? block : memory);
}

bool allocator_install(struct pool *pool)
{
    source = pool;
    /* In this order, so that free never gets a buffer. */
    return imports_redirect("libzmq", "free", (uintptr_t)release) &&
           imports_redirect("libzmq", "malloc", (uintptr_t)allocate);
}

struct buffer *allocator_buffer_at(const void *address)
{
    pthread_mutex_lock(&lock);
    const struct block *block = block_at(address);
    struct buffer *buffer = block ? block->buffer : NULL;
    pthread_mutex_unlock(&lock);
    return buffer;
}
