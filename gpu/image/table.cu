/* The GPU's images lie in the device's memory pool, and come and go in the order of a lane's
 * stream.
 */
#include "gpu/image/images.cuh"

void *gpu_alloc(const workspace *ws, size_t bytes, struct error *err)
{
    backend_lane *lane = ws->lane;
    if (!cuda_use_device(ws->backend,
                         err)) /* an interferogram's task starts here, and not with a load */
        return nullptr;
    for (void *&image : lane->images)
        if (!image)
            return image = lane_allocate(lane, bytes, err);
    error_set(err, ERR_SYSTEM_FAILURE, "a measurement holds more than %zu images",
              COUNT_OF(lane->images));
    return nullptr;
}

void gpu_free(const workspace *ws, const void *memory)
{
    for (void *&image : ws->lane->images)
        if (image && image == memory) {
            cudaFreeAsync(image, ws->lane->stream);
            image = nullptr;
        }
}

/* A job that failed may have left a copy from its frame under way, and the frame is about to go. */
void gpu_free_all(const workspace *ws)
{
    for (void *image : ws->lane->images)
        gpu_free(ws, image);
    cudaStreamSynchronize(ws->lane->stream);
}

bool gpu_wait(const workspace *ws, struct error *err)
{
    return stream_wait(ws->lane->stream, err);
}

bool gpu_fetch(const workspace *ws, frame *frame, struct error *err)
{
    size_t bytes = frame_size(frame) * sizeof(float);
    auto *pixels = static_cast<float *>(ws->host.alloc(ws->host.context, bytes, err));
    if (!pixels || !lane_receive(ws->lane, pixels, frame->pixels, bytes, err))
        return false;
    frame->pixels = pixels;
    return true;
}

#define ENTRY(name) gpu_##name,
const image_ops gpu_image_ops = {IMAGE_OPS(ENTRY)};
