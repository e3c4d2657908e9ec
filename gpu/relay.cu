/* The host's end of a relay. */
#include "gpu/relay.cuh"

/* Watching the mailbox saves 2 us. A longer wait is left to the driver, which also sees faults. */
constexpr double WATCH_MS = 0.2;

bool relay_open(backend_lane *lane, Mailbox *mailbox, dim3 grid, int count, int maxima,
                Relay *relay, struct error *err)
{
    int way_bits = 0;
    while (2 << way_bits <= WARP && count << (way_bits + 1) <= ROW_THREADS)
        way_bits++;
    /* Or a slip from four thousand million launches ago could pass for new. */
    if (++mailbox->ticket == 0) {
        mailbox->slips.release();
        mailbox->ticket = 1;
    }
    mailbox->count = count;
    *relay = {count, maxima, way_bits, nullptr, nullptr, nullptr, mailbox->ticket};
    size_t runners = grid.x * grid.y, teams = 0;
    for (size_t left = runners; teams == 0 || left > 1; teams += left)
        left = relay->team_of(int(left) - 1) + 1;
    if (!lane->shares.reserve((runners + teams) * count, err) ||
        !lane->arrivals.reserve_zeros(teams, lane->stream, err) ||
        !mailbox->slips.reserve_zeros(2 * Mailbox::ROOM, lane->stream, err))
        return false;
    relay->shares = lane->shares;
    relay->arrivals = lane->arrivals;
    relay->slips = mailbox->slips;
    return true;
}

/* Reads on from half number *next, and returns whether all have come. */
static bool collect(Mailbox *mailbox, int *next)
{
    for (; *next < 2 * mailbox->count; ++*next) {
        Mailbox::Slip slip;
        __atomic_load(mailbox->slips + *next, &slip, __ATOMIC_ACQUIRE);
        if (slip.ticket != mailbox->ticket)
            return false;
        memcpy(reinterpret_cast<char *>(mailbox->values) + *next * sizeof slip.half, &slip.half,
               sizeof slip.half);
    }
    return true;
}

const double *relay_wait(backend_lane *lane, Mailbox *mailbox, struct error *err)
{
    if (!cuda_ok(cudaGetLastError(), err))
        return nullptr;
    int next = 0;
    for (double end = monotonic_ms() + WATCH_MS; monotonic_ms() < end;)
        if (collect(mailbox, &next))
            return mailbox->values;
    bool ok = stream_wait(lane->stream, err) &&
              (collect(mailbox, &next) ||
               error_set(err, ERR_BACKEND_FAILURE, "a kernel ended without its result"));
    return ok ? mailbox->values : nullptr;
}
