#include "daemon/api/intake.h"

#include "daemon/api/bodies.h"
#include "daemon/api/routes.h"
#include "daemon/api/service.h"
#include "daemon/base/uncached_copy.h"
#include "daemon/store/frames.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* A step is long beside waking a thread, and short enough for little to be left at the end. */
enum { STEP_BYTES = MIB, LEAST_BYTES = 4 * STEP_BYTES };

struct intake {
    struct task task;
    atomic_int users; /* the request, and the task while it is queued or running */
    atomic_size_t arrived;

    pthread_mutex_t lock; /* over the rest */
    struct backend *backend;
    const uint8_t *data; /* NULL once it has ended */
    size_t done;
    struct backend_copy *copy; /* either of these may be NULL */
    XXH3_state_t *hash;
    char checksum[CHECKSUM_SIZE];
};

static void leave(struct intake *intake)
{
    if (--intake->users > 0)
        return;
    pthread_mutex_destroy(&intake->lock);
    free(intake);
}

/* False when there is nothing to do. The lock is held for a step only, as a network thread may want
 * it. */
static bool take_step(struct intake *intake)
{
    pthread_mutex_lock(&intake->lock);
    size_t arrived = intake->arrived, size = arrived - intake->done;
    size = !intake->data ? 0 : size < STEP_BYTES ? size : STEP_BYTES;
    if (size > 0 && intake->copy)
        intake->backend->copy.advance(intake->copy, arrived);
    if (size > 0 && intake->hash)
        XXH3_128bits_update(intake->hash, intake->data + intake->done, size);
    intake->done += size;
    pthread_mutex_unlock(&intake->lock);
    return size > 0;
}

static void follow(struct task *task)
{
    struct intake *intake = CONTAINER_OF(task, struct intake, task);
    while (take_step(intake))
        continue;
    leave(intake);
}

void intake_begin(struct request *request)
{
    struct backend *backend = request->service->compute.backend;
    struct buffer *body = request->body;
    const struct measure_options *options = &request->options.measure;
    if (buffer_bytes(body).size < LEAST_BYTES || request->route->body != BODY_FRAME ||
        !request->route->procedure || body_is_wrapped(request))
        return;
    bool hashes = !request->lent && (options->keep != KEEP_NONE || *options->key);
    struct intake *intake = hashes || backend->copy.begin ? malloc(sizeof *intake) : NULL;
    if (!(request->intake = intake))
        return;
    *intake = (struct intake){
        {.run = follow},
        1,
        0,
        PTHREAD_MUTEX_INITIALIZER,
        backend,
        body->data,
        .copy = backend->copy.begin ? backend->copy.begin(backend, body->data, body->size) : NULL,
        .hash = hashes ? XXH3_createState() : NULL};
    if (intake->hash)
        XXH3_128bits_reset(intake->hash);
}

void intake_advance(struct request *request, size_t arrived)
{
    struct intake *intake = request->intake;
    if (!intake || arrived < intake->arrived + STEP_BYTES)
        return;
    intake->arrived = arrived;
    if (atomic_compare_exchange_strong(&intake->users, &(int){1}, 2) &&
        !thread_pool_submit(request->service->followers, &intake->task, &(struct error){0}))
        intake->users--;
}

void intake_append(struct request *request, size_t so_far, struct bytes piece)
{
    if (request->service->compute.backend->pin && request->route->body == BODY_FRAME)
        uncached_copy(request->body->data + so_far, piece.data, piece.size);
    else
        memcpy(request->body->data + so_far, piece.data, piece.size);
    intake_advance(request, so_far + piece.size);
}

/* Nothing else reads the lent bytes, so all that follows sees one frame, whatever their owner does.
 */
static void take_lent(struct request *request)
{
    buffer_pin(request->body);
    intake_begin(request);
    const struct intake *intake = request->intake;
    if (intake && intake->copy && intake->backend->copy.fill(intake->copy, request->lent))
        return;
    intake_end(request);
    memcpy(request->body->data, request->lent, request->body->size);
}

/* A client that has given up waiting may have begun its next frame in the lent memory. */
static bool check_lender(const struct request *request, struct error *err)
{
    struct pollfd client = {.fd = request->socket, .events = POLLRDHUP};
    while (poll(&client, 1, 0) < 0 && errno == EINTR)
        continue;
    return !client.revents || error_set(err, ERR_CANCELLED, "the client has closed its connection");
}

bool intake_finish(struct request *request, struct error *err)
{
    struct intake *intake = request->intake;
    if (request->gather)
        request->gather(request);
    if (request->lent) {
        take_lent(request);
        return check_lender(request, err);
    }
    if (!intake)
        return true;
    intake->arrived = request->body->size;
    while (take_step(intake))
        continue;
    if (intake->hash)
        frame_checksum_text(XXH3_128bits_digest(intake->hash), intake->checksum);
    return true;
}

const char *intake_checksum(const struct request *request)
{
    return request->intake && request->intake->hash ? request->intake->checksum : NULL;
}

void intake_end(struct request *request)
{
    struct intake *intake = request->intake;
    if (!intake)
        return;
    pthread_mutex_lock(&intake->lock);
    intake->data = NULL;
    if (intake->copy)
        intake->backend->copy.end(intake->copy);
    XXH3_freeState(intake->hash);
    pthread_mutex_unlock(&intake->lock);
    request->intake = NULL;
    leave(intake);
}
