/* The GPU's images lie in the device's memory pool, and are lent in the order of a lane's stream.
 */
#include "gpu/image/images.cuh"

void *gpu_borrow(const workshop *shop, size_t bytes, struct error *err)
{
    backend_lane *lane = lane_of(shop);
    for (void *&loan : lane->loans)
        if (!loan)
            return loan = lane_allocate(lane, bytes, err);
    error_set(err, ERR_SYSTEM_FAILURE, "a measurement holds more than %zu images",
              COUNT_OF(lane->loans));
    return nullptr;
}

void gpu_give_back(const workshop *shop, const void *memory)
{
    for (void *&loan : lane_of(shop)->loans)
        if (loan && loan == memory) {
            cudaFreeAsync(loan, lane_of(shop)->stream);
            loan = nullptr;
        }
}

/* A job that failed may have left a copy from its frame under way, and the frame is about to go. */
void gpu_end_loans(const workshop *shop)
{
    for (void *loan : lane_of(shop)->loans)
        gpu_give_back(shop, loan);
    cudaStreamSynchronize(lane_of(shop)->stream);
}

bool gpu_fetch(const workshop *shop, frame *frame, struct error *err)
{
    size_t bytes = frame_size(frame) * sizeof(float);
    auto *pixels = static_cast<float *>(shop->host.borrow(shop->host.context, bytes, err));
    if (!pixels || !lane_receive(lane_of(shop), pixels, frame->pixels, bytes, err))
        return false;
    frame->pixels = pixels;
    return true;
}

#define ENTRY(name) gpu_##name,
const image_ops gpu_image_ops = {IMAGE_OPS(ENTRY)};
