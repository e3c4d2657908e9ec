/* A complex image's transform: along the rows and then down the columns, a cache line's worth of
 * lines at a time. */
#include "optics/cpu/image/fft.h"
#include "optics/cpu/image/rows.h"

enum { LINES_AT_ONCE = 16 };

struct lines {
    float *real, *imaginary;
    int count;
    size_t apart, step; /* between lines, and along one */
    struct fft *fft;
};

static size_t scratch_line(const struct lines *job)
{
    return round_up(job->fft->length, 8) | 8;
}

static void transform_lines(void *context, int piece, void *scratch)
{
    const struct lines *job = context;
    int first = piece * LINES_AT_ONCE, count = min_int(LINES_AT_ONCE, job->count - first);
    size_t line = scratch_line(job);
    /* Each line's transform takes the place of the line before it. */
    fftwf_complex *waves = scratch, *values = waves + line;
    float *real = job->real + first * job->apart, *imaginary = job->imaginary + first * job->apart;
    for (int k = 0; k < job->fft->length; k++)
        for (int i = 0; i < count; i++) {
            values[i * line + k][0] = real[i * job->apart + k * job->step];
            values[i * line + k][1] = imaginary[i * job->apart + k * job->step];
        }
    for (int i = 0; i < count; i++)
        fftwf_execute_dft(job->fft->single, values + i * line, waves + i * line);
    for (int k = 0; k < job->fft->length; k++)
        for (int i = 0; i < count; i++) {
            real[i * job->apart + k * job->step] = waves[i * line + k][0];
            imaginary[i * job->apart + k * job->step] = waves[i * line + k][1];
        }
}

bool cpu_fourier(const struct workspace *ws, const struct patch *real,
                 const struct patch *imaginary, struct error *err)
{
    int sides[] = {real->window.width, real->window.height};
    bool ok = true;
    for (int down = 0; ok && down < 2; down++) {
        struct lines job = {real->pixels,        imaginary->pixels,
                            sides[!down],        down ? 1 : sides[0],
                            down ? sides[0] : 1, fft_get(ws->cache, FFT_COMPLEX, sides[down], err)};
        ok = job.fft &&
             parallel_image(ws, real,
                            (struct parallel_loop){
                                transform_lines, &job, ceil_div(job.count, LINES_AT_ONCE),
                                sizeof(fftwf_complex) * (LINES_AT_ONCE + 1) * scratch_line(&job)},
                            err);
        cache_release(job.fft);
    }
    return ok;
}
