/* Bodies that go to the card before they have a lane; see struct copy_ops. */
#pragma once

#include "gpu/device/lane.cuh"

#include <mutex>

struct backend_copy {
    EarlyCopies *all = nullptr;
    cudaStream_t up = nullptr, down = nullptr;
    cudaEvent_t event = nullptr;

    char *host = nullptr; /* null while nobody uses it */
    char *on_device = nullptr;
    size_t size = 0, sent = 0;
    bool has_failed = false;
    bool is_whole = false; /* lanes may then read it */

    ~backend_copy();
};

struct EarlyCopies {
    static constexpr int MEMORY_SHARE = 16; /* they may take the card's memory over this */

    int device = 0;
    std::mutex lock; /* over the rest, and each copy's `host` and `is_whole` */
    size_t spare_bytes = 0;
    backend_copy each[16];
};

backend_copy *early_copy_begin(EarlyCopies *all, void *memory, size_t size);
void early_copy_advance(backend_copy *copy, size_t arrived);
bool early_copy_fill(backend_copy *copy, const void *from);
void early_copy_end(backend_copy *copy);

/* Sets *found, and queues the copy, if these bytes of the host's are on the card already. */
bool lane_take_early(backend_lane *lane, void *to, const void *from, size_t bytes, bool *found,
                     struct error *err);
