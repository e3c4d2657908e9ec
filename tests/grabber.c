/*
 * A grabber on libflatd. Usage: grabber URL SIDE. For each number on its input, it measures a plane
 * that rises so many nanometres a column, from one borrowed buffer, and prints the PV or the
 * problem.
 */
#include "client/lib/flatd.h"

#include <stdio.h>
#include <stdlib.h>

static void measure(struct flatd *client, float *heights, int side, float slope)
{
    const char *options[] = {"unit", "nm", "remove", "piston", "invalid", "none", NULL};
    struct flatd_reply reply;
    for (int i = 0; i < side * side; i++)
        heights[i] = slope * (float)(i % side);
    if (flatd_measure_heights(client, heights, side, side, options, &reply) == FLATD_DONE)
        printf("%.2f\n", flatd_number(&reply, "surface.pv_nm"));
    else
        puts(reply.detail);
    fflush(stdout);
    flatd_reply_clear(&reply);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int side = (int)strtol(argv[2], NULL, 10);
    struct flatd *client = flatd_open(&(struct flatd_settings){.url = argv[1], .retry_s = -1});
    struct flatd_reply reply;
    void *heights = NULL;
    enum flatd_outcome outcome = FLATD_DONE;
    /* Twice, to show that a buffer which is given back leaves its room at once. */
    for (int i = 0; i < 2 && outcome == FLATD_DONE; i++) {
        flatd_give_back(client, heights);
        if ((outcome = flatd_borrow(client, sizeof(float) * side * side, &heights, &reply)))
            puts(reply.detail);
        flatd_reply_clear(&reply);
    }
    for (char line[64]; heights && fgets(line, sizeof line, stdin);)
        measure(client, heights, side, strtof(line, NULL));
    flatd_close(client);
    return (int)outcome;
}
