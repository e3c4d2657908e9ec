#include "daemon/zmq/body.h"

#include "daemon/zmq/allocator.h"

#include <stdlib.h>
#include <string.h>

static struct bytes bytes_of(zmq_msg_t *part)
{
    return (struct bytes){zmq_msg_data(part), zmq_msg_size(part)};
}

static void empty(zmq_msg_t *part)
{
    zmq_msg_close(part);
    zmq_msg_init(part);
}

size_t body_size(struct body_parts parts)
{
    size_t size = 0;
    for (int i = 0; i < parts.count; i++)
        size += zmq_msg_size(&parts.each[i]);
    return size;
}

bool body_check(struct body_parts parts, struct error *err)
{
    for (size_t i = 0; parts.count > 1 && i < COUNT_OF(formats); i++)
        /* A format of text has no sure start. */
        if (!formats[i]->recognises && format_matches(formats[i], bytes_of(&parts.each[0])) &&
            format_matches(formats[i], bytes_of(&parts.each[1])))
            return error_set(err, ERR_BAD_REQUEST,
                             "the message has %d parts after the empty one, and two of them begin "
                             "a file (%s); the parts of a body are pieces of one file, so send "
                             "each file in a message of its own",
                             parts.count + 1, formats[i]->name);
    return true;
}

static void drop_part(void *part)
{
    zmq_msg_close(part);
    free(part);
}

/* For a part in memory from malloc. */
static struct buffer *adopt_message(struct pool *pool, zmq_msg_t *part, struct error *err)
{
    zmq_msg_t *kept = alloc_zeroed(sizeof *kept, err);
    if (!kept)
        return NULL;
    zmq_msg_init(kept);
    zmq_msg_move(kept, part);
    struct buffer *body =
        pool_adopt(pool, zmq_msg_data(kept), zmq_msg_size(kept), drop_part, kept, err);
    if (!body)
        drop_part(kept);
    return body;
}

struct buffer *body_adopt(struct pool *pool, zmq_msg_t *part, struct error *err)
{
    struct buffer *body = allocator_buffer_at(zmq_msg_data(part));
    if (!body)
        return adopt_message(pool, part, err);
    if (!buffer_count(body, err))
        return NULL;
    body->data = zmq_msg_data(part); /* past libzmq's own header */
    body->size = zmq_msg_size(part);
    buffer_hold(body);
    empty(part);
    return body;
}

void body_gather(struct body_parts parts, struct buffer *body)
{
    uint8_t *to = body->data;
    for (int i = 0; i < parts.count; i++) {
        to = mempcpy(to, zmq_msg_data(&parts.each[i]), zmq_msg_size(&parts.each[i]));
        empty(&parts.each[i]);
    }
}
