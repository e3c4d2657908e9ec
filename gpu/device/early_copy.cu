#include "gpu/device/early_copy.cuh"

/* Of `fill`: long beside a call's cost, and short enough for little to follow the last on its way
 * up. */
constexpr size_t BAND_BYTES = 4 * MIB;

/* Reading an error clears it. One that lasts is for a lane to find. */
static bool succeeds(cudaError_t status)
{
    if (status != cudaSuccess)
        cudaGetLastError();
    return status == cudaSuccess;
}

backend_copy::~backend_copy()
{
    for (cudaStream_t stream : {up, down})
        if (stream)
            cudaStreamDestroy(stream);
    if (event)
        cudaEventDestroy(event);
}

static backend_copy *take_unused(EarlyCopies *all, void *memory, size_t size)
{
    std::lock_guard guard(all->lock);
    for (backend_copy &copy : all->each)
        if (!copy.host && size <= all->spare_bytes) {
            all->spare_bytes -= copy.size = size;
            copy.all = all;
            copy.host = static_cast<char *>(memory);
            copy.sent = 0;
            copy.has_failed = false;
            return &copy;
        }
    return nullptr;
}

backend_copy *early_copy_begin(EarlyCopies *all, void *memory, size_t size)
{
    backend_copy *copy = succeeds(cudaSetDevice(all->device)) && is_pinned(memory)
                             ? take_unused(all, memory, size)
                             : nullptr;
    if (!copy)
        return nullptr;
    if ((copy->up || succeeds(cudaStreamCreateWithFlags(&copy->up, cudaStreamNonBlocking))) &&
        (copy->down || succeeds(cudaStreamCreateWithFlags(&copy->down, cudaStreamNonBlocking))) &&
        (copy->event || succeeds(cudaEventCreateWithFlags(&copy->event, cudaEventDisableTiming))) &&
        succeeds(cudaMallocAsync(&copy->on_device, size, copy->up)))
        return copy;
    copy->on_device = nullptr;
    early_copy_end(copy);
    return nullptr;
}

static void set_whole(backend_copy *copy, bool is_whole)
{
    std::lock_guard guard(copy->all->lock);
    copy->is_whole = is_whole;
}

static bool send(backend_copy *copy, const char *from, size_t end)
{
    size_t at = copy->sent;
    copy->sent = end;
    return succeeds(cudaMemcpyAsync(copy->on_device + at, from + at, end - at,
                                    cudaMemcpyHostToDevice, copy->up));
}

void early_copy_advance(backend_copy *copy, size_t arrived)
{
    if (copy->has_failed || arrived <= copy->sent)
        return;
    copy->has_failed =
        !succeeds(cudaSetDevice(copy->all->device)) || !send(copy, copy->host, arrived);
    if (!copy->has_failed && arrived == copy->size)
        set_whole(copy, true);
}

/* The bus carries both ways at once, so each band comes down while the next goes up. */
bool early_copy_fill(backend_copy *copy, const void *from)
{
    struct error ignored;
    bool ok = succeeds(cudaSetDevice(copy->all->device)) && is_pinned(from);
    for (size_t at = 0; ok && at < copy->size; at = copy->sent)
        ok = send(copy, static_cast<const char *>(from), std::min(at + BAND_BYTES, copy->size)) &&
             stream_follow(copy->down, copy->up, copy->event, &ignored) &&
             succeeds(cudaMemcpyAsync(copy->host + at, copy->on_device + at, copy->sent - at,
                                      cudaMemcpyDeviceToHost, copy->down));
    ok = succeeds(cudaStreamSynchronize(copy->down)) && ok;
    set_whole(copy, ok);
    return ok;
}

void early_copy_end(backend_copy *copy)
{
    EarlyCopies *all = copy->all;
    set_whole(copy, false);
    if (copy->on_device && succeeds(cudaSetDevice(all->device))) {
        succeeds(
            cudaStreamSynchronize(copy->up)); /* the host's memory may go as soon as this returns */
        succeeds(cudaFreeAsync(copy->on_device, copy->up));
    }
    std::lock_guard guard(all->lock);
    all->spare_bytes += copy->size;
    copy->host = copy->on_device = nullptr;
}

bool lane_take_early(backend_lane *lane, void *to, const void *from, size_t bytes, bool *found,
                     struct error *err)
{
    std::lock_guard guard(lane->early_copies->lock);
    for (backend_copy &copy : lane->early_copies->each) {
        if (!copy.is_whole)
            continue;
        size_t at = uintptr_t(from) - uintptr_t(copy.host);
        if ((*found = at < copy.size && bytes <= copy.size - at))
            return stream_follow(lane->stream, copy.up, lane->handed_over, err) &&
                   cuda_ok(cudaMemcpyAsync(to, copy.on_device + at, bytes, cudaMemcpyDeviceToDevice,
                                           lane->stream),
                           err) &&
                   stream_follow(copy.up, lane->stream, lane->handed_over, err);
    }
    return true;
}
