#include "optics/cpu/phase/phase.h"

#define X(name)                                                                                    \
    VECTORISED static void name##_row(const void *context, int row)                                \
    {                                                                                              \
        const struct single_frame job = *(const struct single_frame *)context;                     \
        INDEPENDENT                                                                                \
        for (int column = 0; column < job.out.window.width; column++)                              \
            single_##name(&job, row, column);                                                      \
    }
SINGLE_PASSES(X)
#undef X

void cpu_phase_single_pass(const struct workspace *ws, enum single_pass pass,
                           const struct single_frame *job)
{
#define X(name) name##_row,
    static void (*const rows[])(const void *, int) = {SINGLE_PASSES(X)};
#undef X
    parallel_rows(ws, job->out.window, rows[pass], job);
}
