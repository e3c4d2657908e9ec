/* Takes the CUDA back end's place in a build without nvcc. */
#include "gpu/device/gpu.h"

struct backend *cuda_backend_new(int device, struct error *err)
{
    (void)device;
    error_set(err, ERR_BACKEND_FAILURE, "this flatd was built without CUDA");
    return NULL;
}
