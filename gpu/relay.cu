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
    *relay = {count, maxima, way_bits, nullptr, nullptr, nullptr, ++mailbox->ticket};
    size_t runners = grid.x * grid.y, teams = 0;
    for (size_t left = runners; teams == 0 || left > 1; teams += left)
        left = relay->team_of(int(left) - 1) + 1;
    if (!lane->shares.reserve((runners + teams) * count, err) ||
        !lane->arrivals.reserve_zeros(teams, lane->stream, err) ||
        !mailbox->letter.reserve_zeros(1, lane->stream, err))
        return false;
    relay->shares = lane->shares;
    relay->arrivals = lane->arrivals;
    relay->letter = mailbox->letter;
    return true;
}

const double *relay_wait(backend_lane *lane, Mailbox *mailbox, struct error *err)
{
    if (!cuda_ok(cudaGetLastError(), err))
        return nullptr;
    Letter *letter = mailbox->letter;
    cuda::atomic_ref<unsigned> ticket(letter->ticket);
    auto arrived = [&] { return ticket.load(cuda::memory_order_acquire) == mailbox->ticket; };
    for (double end = monotonic_ms() + WATCH_MS; !arrived() && monotonic_ms() < end;) {
    }
    if (!arrived() && !stream_wait(lane->stream, err))
        return nullptr;
    if (!arrived()) {
        error_set(err, ERR_BACKEND_FAILURE, "a kernel ended without its result");
        return nullptr;
    }
    return letter->values;
}
