/* Measures an array through libflatd: cc measure.c $(pkg-config --cflags --libs flatd) */
#include <flatd.h>
#include <math.h>
#include <stdio.h>

enum { WIDTH = 120, HEIGHT = 100 };

int main(int argc, char **argv)
{
    /* A disc with 20 nm of power and 5 nm of tilt, higher at the top. */
    static float heights[HEIGHT][WIDTH];
    for (int row = 0; row < HEIGHT; row++)
        for (int column = 0; column < WIDTH; column++) {
            double x = (column - 60) / 45.0, y = (50 - row) / 45.0, r2 = x * x + y * y;
            heights[row][column] = r2 <= 1 ? (float)(20 * (2 * r2 - 1) + 5 * y) : NAN;
        }

    struct flatd *client = flatd_open(&(struct flatd_settings){.url = argc > 1 ? argv[1] : NULL});
    if (!client)
        return 1;
    const char *options[] = {"unit", "nm", "source", "example", NULL};
    struct flatd_reply reply;
    bool done =
        flatd_measure_heights(client, heights[0], WIDTH, HEIGHT, options, &reply) == FLATD_DONE;
    if (done)
        printf("PV %.3f nm, RMS %.3f nm, tilt y %.3f nm\n", flatd_number(&reply, "surface.pv_nm"),
               flatd_number(&reply, "surface.rms_nm"),
               flatd_number(&reply, "fit.coefficients_nm.2"));
    else
        fprintf(stderr, "%s\n", reply.detail);
    for (size_t i = 0; i < flatd_count(&reply, "warnings"); i++) {
        char path[64];
        snprintf(path, sizeof path, "warnings.%zu.message", i);
        fprintf(stderr, "warning: %s\n", flatd_text(&reply, path));
    }
    flatd_reply_clear(&reply);
    flatd_close(client);
    return !done;
}
