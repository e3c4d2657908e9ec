#include "optics/backend/pixel_passes.h"

#include "optics/cpu/image/rows.h"

#define X(name)                                                                                    \
    VECTORISED static void name##_row(const void *context, int row)                                \
    {                                                                                              \
        const struct pixel_job job = *(const struct pixel_job *)context;                           \
        struct window area = pixel_area(&job);                                                     \
        INDEPENDENT                                                                                \
        for (int column = area.left; column < area.left + area.width; column++)                    \
            pixel_##name(&job, area.top + row, column);                                            \
    }
PIXEL_PASSES(X)
#undef X

void cpu_each_pixel(const struct workspace *ws, int pass, const struct pixel_job *job)
{
#define X(name) name##_row,
    static void (*const rows[])(const void *, int) = {PIXEL_PASSES(X)};
#undef X
    parallel_rows(ws, pixel_area(job), rows[pass], job);
}
