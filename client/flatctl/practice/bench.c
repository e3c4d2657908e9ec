#include "client/flatctl/practice/bench.h"

#include "client/flatctl/output.h"
#include "optics/base/random.h"
#include "proto/formats/npy.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { FIGURE_ORDER = 10 };

static size_t pixels_of(const struct bench *bench)
{
    return (size_t)bench->blank.width * bench->blank.height;
}

void bench_open(struct bench *bench, const char *folder, const struct simulation *blank,
                uint64_t seed)
{
    *bench = (struct bench){folder, *blank, .random = seed};
    bench->file = calloc(1, NPY_HEADER_SIZE + sizeof(float) * pixels_of(bench));
    bench->layer = malloc(sizeof(float) * pixels_of(bench));
    if (!bench->file || !bench->layer) {
        bench->outcome = complain_of_memory();
        return;
    }
    if (mkdir(folder, 0777) != 0)
        bench->outcome = complain(OUTCOME_REFUSED, "cannot make the new folder %s: %m", folder);
    npy_write_header(SAMPLE_F32, blank->width, blank->height, bench->file);
    bench->heights = (float *)(bench->file + NPY_HEADER_SIZE);
}

enum outcome bench_close(struct bench *bench)
{
    free(bench->file);
    free(bench->layer);
    return bench->outcome;
}

void bench_polish(struct bench *bench, double size, double *terms)
{
    for (int i = 0; i < BENCH_TERMS; i++) {
        int n = bases[BASIS_ANSI].term(i).n;
        terms[i] = n < 2 ? 0
                         : size * random_normal(&bench->random) *
                               (n <= FIGURE_ORDER ? 6 / pow(n, 1.5) : 0.03);
    }
}

static void add_layer(struct bench *bench, const struct simulation *layer)
{
    if (bench->outcome == OUTCOME_DONE && !simulate_frame(layer, &bench->random, bench->layer))
        bench->outcome = complain_of_memory();
    for (size_t i = 0; bench->outcome == OUTCOME_DONE && i < pixels_of(bench); i++)
        bench->heights[i] += bench->layer[i];
}

void bench_add(struct bench *bench, double weight, const double *terms, struct circle circle)
{
    struct simulation layer = {bench->blank.width, bench->blank.height, circle, .term_count = 0};
    for (int i = 0; i < BENCH_TERMS; i++)
        if (terms[i] != 0) {
            layer.terms[layer.term_count] = bases[BASIS_ANSI].term(i);
            layer.coeffs_nm[layer.term_count++] = weight * terms[i];
        }
    add_layer(bench, &layer);
}

static void save(struct bench *bench, const char *name, struct bytes content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", bench->folder, name);
    if (bench->outcome == OUTCOME_DONE)
        bench->outcome = output_save(path, content, NULL);
}

void bench_save_truth(struct bench *bench, const char *name)
{
    save(bench, name,
         (struct bytes){bench->file, NPY_HEADER_SIZE + sizeof(float) * pixels_of(bench)});
    if (bench->outcome == OUTCOME_DONE)
        fill_pixels(bench->heights, (ptrdiff_t)pixels_of(bench), 0);
}

void bench_save_measured(struct bench *bench, const char *name, double alignment_nm)
{
    struct simulation plane = bench->blank;
    for (plane.term_count = 0; plane.term_count < 3; plane.term_count++) {
        plane.terms[plane.term_count] = bases[BASIS_ANSI].term(plane.term_count);
        plane.coeffs_nm[plane.term_count] = alignment_nm * random_normal(&bench->random);
    }
    add_layer(bench, &plane);
    bench_save_truth(bench, name);
}

void bench_save_text(struct bench *bench, const char *name, const char *text)
{
    if (!text && bench->outcome == OUTCOME_DONE)
        bench->outcome = complain_of_memory();
    if (text)
        save(bench, name, text_bytes(text));
}
