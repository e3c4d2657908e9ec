/*
 * Times a stitch with refined places, from maps that are on the back end to the blended map there.
 * Prints JSON: the times, each map's move and the mismatch.
 *
 *     stitch cpu|cuda ROUNDS FILE SIDE X,Y...
 *
 * The file holds a square float32 map for each stated place, which is in pixels with rows running
 * down.
 */
#include "optics/combine/stitch.h"

#include "daemon/compute/held.h"
#include "gpu/device/gpu.h"
#include "optics/cpu/cpu.h"
#include "proto/base/json.h"
#include "tests/bench/uploads.h"

enum { FIRST_PLACE = 5, BUDGET_MIB = 4096 };

static struct sub_aperture maps[STITCH_MOST_MAPS];

static void take(struct workspace *ws, struct sub_aperture *map, struct patch heights)
{
    struct part part = {map_with_frame(map_on_grid((struct grid){heights.window, .aspect = 1}),
                                       patch_frame(&heights)),
                        .spec.plan = {{.clear_aperture = 1, .pixel_aspect = 1},
                                      .terms = TERMS_OF_PLANE,
                                      PLANE_TERMS}};
    struct analysis analysis;
    need(analysis_open(&analysis, ws, &part, NULL, &err) &&
         sub_aperture_take(map, &analysis, &err));
}

static void end_task(struct workspace *ws)
{
    ws->image->free_all(ws);
    arena_clear(ws->host.context);
}

int main(int argc, char **argv)
{
    struct stitch stitch = {maps, argc - FIRST_PLACE, .refines = true};
    need((stitch.count > 1 && stitch.count <= STITCH_MOST_MAPS) ||
         error_set(&err, ERR_BAD_OPTION, "give a back end, rounds, a file, a side and places"));
    int side = (int)strtol(argv[4], NULL, 10);
    struct grid grid = {{0, 0, side, side}, .aspect = 1};
    struct compute compute = {0};
    struct held held = {0};
    struct workspace *ws = NULL;
    solver_init();
    need((compute.backend = strcmp(argv[1], "cuda") == 0 ? cuda_backend_new(0, &err)
                                                         : cpu_backend_new(SIMD_AUTO, 1, &err)) &&
         (compute.pool = pool_new(BUDGET_MIB * MIB, compute.backend, NULL, NULL)) &&
         (ws = workspace_new(compute.backend, cache_new(BUDGET_MIB * MIB), &err)) &&
         held_take(&held, &compute, stitch.count * sub_aperture_floats(grid.window), false, &err));
    struct arena arena = {.pool = compute.pool};
    float *heights = (float *)load(compute.pool, argv[3])->data;
    ws->host = (struct allocator){arena_alloc, arena_free, &arena};
    for (int i = 0; i < stitch.count; i++) {
        char *comma;
        double column = strtod(argv[FIRST_PLACE + i], &comma);
        maps[i] = sub_aperture_at(grid, window_middle(grid.window), 1, 0,
                                  (struct place){column, strtod(comma + 1, NULL)},
                                  held.floats + i * sub_aperture_floats(grid.window));
        take(ws, &maps[i], (struct patch){heights + i * window_size(grid.window), grid.window});
        end_task(ws);
    }
    json_t *times = json_array(), *moves = json_array();
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        struct patch image;
        double start_ms = monotonic_ms();
        need(stitch_solve(&stitch, ws, &(struct warnings){0}, &err) &&
             stitch_blend(&stitch, ws, &image, &err) && ws->image->wait(ws, &err));
        json_array_append_new(times, json_real(monotonic_ms() - start_ms));
        end_task(ws);
    }
    for (int i = 0; i < stitch.count; i++)
        json_array_append_new(
            moves, json_pack("[ff]", maps[i].found[MOVE_ACROSS], maps[i].found[MOVE_DOWN]));
    json_t *answer = json_pack("{so so sf si}", "ms", times, "moves", moves, "mismatch_nm",
                               stitch.mismatch_nm, "rounds", stitch.rounds);
    return json_dumpf(answer, stdout, 0) != 0;
}
