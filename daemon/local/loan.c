#include "daemon/local/loan.h"

#include "daemon/api/routes.h"
#include "proto/base/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Reading past the end of a file that a client had shortened would kill the daemon. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* Its pages are left for the client to touch, which charges them to the client's control group. */
static bool make_file(size_t bytes, int *file, struct error *err)
{
    int made = memfd_create("flatd-frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (made >= 0 && ftruncate(made, (off_t)bytes) == 0 && fcntl(made, F_ADD_SEALS, SEALS) == 0) {
        *file = made;
        return true;
    }
    error_format(err, ERR_SYSTEM_FAILURE, "cannot make %zu bytes of shared memory: %s", bytes,
                 strerror(errno));
    if (made >= 0)
        close(made);
    return false;
}

/* A memfd of huge pages is not on tmpfs, and a read of one can fail for want of a page. */
static bool check_file(size_t bytes, int file, struct error *err)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(file, F_GET_SEALS);
    return (seals >= 0 && (seals & SEALS) == SEALS && fstat(file, &status) == 0 &&
            (size_t)status.st_size == bytes && fstatfs(file, &system) == 0 &&
            system.f_type == TMPFS_MAGIC) ||
           error_set(err, ERR_BAD_REQUEST,
                     "the descriptor is not of a buffer that flatd lent at this size; borrow a new "
                     "one, by sending no descriptor");
}

bool loan_open(struct loan *loan, const struct request *request, size_t size, int *file,
               struct error *err)
{
    const struct gateway *gateway = request->gateway;
    enum role role =
        access_role_of_header(gateway->access, settings_get(&request->headers, "Authorization"));
    if (!access_check_role(role, ROLE_WRITE, false, err) ||
        !pool_could_share(gateway->pool, size, err))
        return false;
    if (loan->buffer)
        return error_set(err, ERR_BAD_REQUEST,
                         "this connection has a buffer already; open another for each buffer");
    return (*file == NO_DESCRIPTOR ? make_file(pool_cost(size), file, err)
                                   : check_file(pool_cost(size), *file, err)) &&
           (loan->buffer = pool_share(gateway->pool, *file, size, err));
}

bool loan_submit(struct loan *loan, struct request *request, size_t size, struct error *err)
{
    if (!loan->buffer)
        return error_set(err, ERR_BAD_REQUEST, "this connection has no buffer; borrow one first");
    if (size > loan->buffer->size)
        return error_set(err, ERR_BAD_REQUEST, "shared is %zu bytes, but the buffer has only %zu",
                         size, loan->buffer->size);
    if (!routes_admit_body(request, size, true, err) ||
        !(request->body = pool_take(request->gateway->pool, size, err)))
        return false;
    if (!loan->used)
        buffer_pin(loan->buffer);
    loan->used = true;
    request->lent = loan->buffer->data;
    return true;
}

void loan_close(struct loan *loan)
{
    buffer_release(loan->buffer);
    *loan = (struct loan){0};
}
