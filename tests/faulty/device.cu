/* Real faults in this process's own CUDA context. */
#include <cuda_runtime.h>

static __global__ void trap()
{
    __trap();
}

extern "C" void device_poison()
{
    trap<<<1, 1>>>();
    cudaStreamSynchronize(nullptr);
    cudaGetLastError();
}

/* Takes all but a few MiB of the free memory, until the process ends. */
extern "C" void device_fill()
{
    void *taken;
    for (size_t size = size_t(1) << 40; size >= 8 << 20; size /= 2)
        while (cudaMalloc(&taken, size) == cudaSuccess)
            continue;
    cudaGetLastError();
}
