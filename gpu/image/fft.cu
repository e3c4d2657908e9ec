#include "gpu/image/fft.cuh"

#include <algorithm>
#include <cufft.h>
#include <dlfcn.h>

#define CUFFT_CALLS(X)                                                                             \
    X(Create)                                                                                      \
    X(Destroy)                                                                                     \
    X(SetAutoAllocation)                                                                           \
    X(SetStream) X(MakePlan1d) X(MakePlan2d) X(SetWorkArea) X(ExecR2C) X(ExecZ2Z)

#define TEXT(number) #number
#define LIBRARY(major) "libcufft.so." TEXT(major)

struct Cufft {
#define DECLARE(name) decltype(&cufft##name) name = nullptr;
    CUFFT_CALLS(DECLARE)
    bool loaded = false;

    Cufft()
    {
        void *library = dlopen(LIBRARY(CUFFT_VER_MAJOR), RTLD_NOW);
        if (!library)
            library = dlopen("/usr/local/cuda/lib64/" LIBRARY(CUFFT_VER_MAJOR), RTLD_NOW);
        loaded = library != nullptr;
#define FIND(name) loaded = loaded && (name = decltype(name)(dlsym(library, "cufft" #name)));
        CUFFT_CALLS(FIND)
    }
};

static const Cufft &cufft()
{
    static const Cufft library;
    return library;
}

/* cuFFT does not say whether the context is lost, so the stream is asked. */
static bool cufft_ok(backend_lane *lane, cufftResult result, struct error *err)
{
    return result == CUFFT_SUCCESS ||
           (stream_wait(lane->stream, err) &&
            error_set(err, result == CUFFT_ALLOC_FAILED ? ERR_OUT_OF_MEMORY : ERR_BACKEND_FAILURE,
                      "cuFFT error %d", int(result)));
}

static void free_plan(backend_lane *lane, FftPlan *plan)
{
    if (plan->size.width > 0) {
        cudaStreamSynchronize(lane->stream);
        cufft().Destroy(plan->handle);
    }
    *plan = {};
}

void fft_free_plans(backend_lane *lane)
{
    for (FftPlan &plan : lane->fft_plans)
        free_plan(lane, &plan);
}

static bool make(backend_lane *lane, FftPlan *plan, extent size, bool of_rows, struct error *err)
{
    const Cufft &api = cufft();
    if (!api.loaded)
        return error_set(err, ERR_BACKEND_FAILURE,
                         "on a GPU, a PSD or a wide Gaussian needs cuFFT; install " LIBRARY(
                             CUFFT_VER_MAJOR) " and restart flatd, or use backend=cpu");
    if (!cufft_ok(lane, api.Create(&plan->handle), err))
        return false;
    plan->size = size;
    plan->of_rows = of_rows;
    cufftHandle handle = plan->handle;
    if (cufft_ok(lane, api.SetAutoAllocation(handle, false), err) &&
        cufft_ok(
            lane,
            of_rows ? api.MakePlan1d(handle, size.width, CUFFT_Z2Z, size.height, &plan->work_bytes)
                    : api.MakePlan2d(handle, size.height, size.width, CUFFT_R2C, &plan->work_bytes),
            err) &&
        cufft_ok(lane, api.SetStream(handle, lane->stream), err))
        return true;
    free_plan(lane, plan);
    return false;
}

/* Moves the plan to the front of the lane's, making it in place of the last if need be. */
static bool prepare(backend_lane *lane, extent size, bool of_rows, Scratch<char> *work,
                    struct error *err)
{
    FftPlan *first = lane->fft_plans, *plan = first;
    auto suits = [&] {
        return plan->size.width == size.width && plan->size.height == size.height &&
               plan->of_rows == of_rows;
    };
    while (!suits() && plan < first + COUNT_OF(lane->fft_plans) - 1)
        plan++;
    if (!suits()) {
        free_plan(lane, plan);
        if (!make(lane, plan, size, of_rows, err))
            return false;
    }
    std::rotate(first, plan, plan + 1);
    return work->take(first->work_bytes, err) &&
           cufft_ok(lane, cufft().SetWorkArea(first->handle, *work), err);
}

bool fft_image(backend_lane *lane, extent size, float *image, float2 *waves, struct error *err)
{
    Scratch<char> work(lane);
    return prepare(lane, size, false, &work, err) &&
           cufft_ok(lane, cufft().ExecR2C(lane->fft_plans->handle, image, waves), err);
}

bool fft_rows(backend_lane *lane, extent size, double2 *rows, bool back, struct error *err)
{
    Scratch<char> work(lane);
    return prepare(lane, size, true, &work, err) &&
           cufft_ok(lane,
                    cufft().ExecZ2Z(lane->fft_plans->handle, rows, rows,
                                    back ? CUFFT_INVERSE : CUFFT_FORWARD),
                    err);
}
