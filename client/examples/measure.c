/*
 * Measures an array through libflatd: cc measure.c $(pkg-config --cflags --libs flatd)
 * Run it as ./a.out [URL [OPTION VALUE]...], such as with limits 'surface.pv_nm<30'. It exits with
 * 4 if the part fails, and with 5 if its verdict is undecided.
 */
#include <flatd.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 120, HEIGHT = 100, MOST_WORDS = 64 };

static const char *warning_text(struct flatd_reply *reply, size_t index, const char *member)
{
    char path[64];
    snprintf(path, sizeof path, "warnings.%zu.%s", index, member);
    const char *text = flatd_text(reply, path);
    return text ? text : "";
}

static void print_warnings(struct flatd_reply *reply)
{
    for (size_t i = 0; i < flatd_count(reply, "warnings"); i++) {
        const char *kind = warning_text(reply, i, "kind");
        fprintf(stderr, "%s: %s\n", kind, warning_text(reply, i, "message"));
        if (strcmp(kind, "doubt") == 0)
            fprintf(stderr, "  cure: %s\n", warning_text(reply, i, "cure"));
    }
}

static void print_within_uncertainty(struct flatd_reply *reply)
{
    for (size_t i = 0; i < flatd_count(reply, "verdict.limits"); i++) {
        char path[64];
        snprintf(path, sizeof path, "verdict.limits.%zu.margin", i);
        double margin = flatd_number(reply, path);
        snprintf(path, sizeof path, "verdict.limits.%zu.uncertainty", i);
        double uncertainty = flatd_number(reply, path);
        snprintf(path, sizeof path, "verdict.limits.%zu.figure", i);
        if (fabs(margin) <= uncertainty)
            printf("undecided: %s is %g from its limit; within its uncertainty of %g\n",
                   flatd_text(reply, path), fabs(margin), uncertainty);
    }
}

/* Gives the exit status. */
static int print_verdict(struct flatd_reply *reply)
{
    enum flatd_verdict verdict = flatd_verdict_of(reply);
    if (verdict == FLATD_VERDICT_NONE)
        return 0;
    bool passed = flatd_passed(reply), failed = verdict == FLATD_VERDICT_FAIL;
    print_within_uncertainty(reply);
    printf("verdict: %s\n", passed ? "PASS" : failed ? "FAIL" : "UNDECIDED");
    return passed ? 0 : failed ? 4 : 5;
}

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
    const char *options[MOST_WORDS + 3] = {"unit", "nm", "source", "example"};
    for (int i = 2; i < argc && i < MOST_WORDS; i++)
        options[i + 2] = argv[i];
    struct flatd_reply reply;
    bool done =
        flatd_measure_heights(client, heights[0], WIDTH, HEIGHT, options, &reply) == FLATD_DONE;
    if (done)
        printf("PV %.3f nm, RMS %.3f nm, tilt y %.3f nm\n", flatd_number(&reply, "surface.pv_nm"),
               flatd_number(&reply, "surface.rms_nm"),
               flatd_number(&reply, "fit.coefficients_nm.2"));
    else
        fprintf(stderr, "%s\n", reply.detail);
    print_warnings(&reply);
    int status = done ? print_verdict(&reply) : 1;
    flatd_reply_clear(&reply);
    flatd_close(client);
    return status;
}
