/* Times the daemon's own way from a file's bytes to a float32 frame: decode FILE ROUNDS. */
#include "daemon/maps/unpack.h"
#include "optics/cpu/cpu.h"
#include "tests/bench/uploads.h"

#include <signal.h>

#include <unistd.h>

/* As between an instrument's frames, the next decoder has time to start. */
enum { PAUSE_US = 60000 };

static double mean_square_nm(const struct frame *frame)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < frame_size(frame); i++)
        if (pixel_has_data(frame->pixels[i], frame->marker))
            sum += pow(frame->offset_nm + frame->scale_nm * frame->pixels[i], 2), count++;
    return sum / count;
}

static double copy_ms(struct pool *pool, size_t size)
{
    struct buffer *from = pool_take(pool, size, &err), *to = pool_take(pool, size, &err);
    need(from && to);
    memset(from->data, 1, size);
    usleep(PAUSE_US);
    double start_ms = monotonic_ms();
    memcpy(to->data, from->data, size);
    double time_ms = monotonic_ms() - start_ms;
    buffer_release(from);
    buffer_release(to);
    return time_ms;
}

/* Prints the milliseconds of a decode and of a memcpy, and the heights' mean square. */
static void run_round(struct loader *loader, const struct buffer *file)
{
    struct measure_options options;
    struct warnings warnings = {0};
    struct input input;
    struct buffer *samples = NULL, *decoded = NULL;
    need(measure_options_parse(&(struct settings){0}, &options, &err));
    options.input.default_unit = UNIT_NM;
    usleep(PAUSE_US);
    double start_ms = monotonic_ms();
    need(unpack_frame(loader, buffer_bytes(file), &options.input, &input, &warnings, &samples,
                      &err) &&
         (decoded = pool_take(loader->pool, input_decoded_size(&input), &err)));
    struct frame frame = input_decode(&input, (float *)decoded->data);
    double decode_ms = monotonic_ms() - start_ms, mean_square = mean_square_nm(&frame);
    buffer_release(decoded);
    buffer_release(samples);

    size_t frame_bytes = sizeof(float) * frame_size(&frame);
    printf("%f %f %f\n", decode_ms,
           copy_ms(loader->pool, file->size > frame_bytes ? file->size : frame_bytes), mean_square);
}

int main(int argc, char **argv)
{
    static struct config config;
    struct backend *backend;
    struct loader loader = {0};
    signal(SIGPIPE, SIG_IGN);
    need((argc == 3 || error_set(&err, ERR_BAD_OPTION, "give a file and a number of rounds")) &&
         config_load(NULL, &(struct settings){0}, &config, &err) &&
         (backend = cpu_backend_new(config.simd, 1, &err)) &&
         (loader.pool = pool_new(config.pool_mib * MIB, backend, NULL, NULL)) &&
         (loader.decoders = decoders_new(&config)));
    struct buffer *file = load(loader.pool, argv[1]);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--)
        run_round(&loader, file);
    decoders_free(loader.decoders);
    return EXIT_SUCCESS;
}
