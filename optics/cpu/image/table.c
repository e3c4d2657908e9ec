/* The CPU's images lie in the host's memory. */
#include "optics/cpu/image/rows.h"

void *cpu_alloc(const struct workspace *ws, size_t bytes, struct error *err)
{
    return ws->host.alloc(ws->host.context, bytes, err);
}

void cpu_free(const struct workspace *ws, const void *memory)
{
    ws->host.free(ws->host.context, memory);
}

void cpu_free_all(const struct workspace *ws)
{
    (void)ws;
}

bool cpu_wait(const struct workspace *ws, struct error *err)
{
    (void)ws, (void)err;
    return true;
}

bool cpu_fetch(const struct workspace *ws, struct frame *frame, struct error *err)
{
    (void)ws, (void)frame, (void)err;
    return true;
}

#define ENTRY(name) .name = cpu_##name,
const struct image_ops cpu_image_ops = {IMAGE_OPS(ENTRY)};
