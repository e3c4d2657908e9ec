/*
 * Any bytes as a frame, after one that chooses the options. A frame that is accepted must decode
 * within its memory, and be written in each format. The same bytes are also read as a basis,
 * and as a table of terms, and examined as a watcher would.
 */
#include "tests/fuzz/fuzz.h"

#include "proto/formats/basis.h"
#include "proto/formats/export.h"
#include "proto/formats/multipart.h"
#include "proto/formats/wholeness.h"
#include "proto/measurement/measure_options.h"
#include "proto/measurement/term_table.h"

static void *taken[READER_MOST_TAKES];
static int takes;

static void *take(struct reader *reader, size_t size, struct error *err)
{
    require(takes < READER_MOST_TAKES);
    return size <= reader->room || error_no_memory(err) ? taken[takes++] = malloc(size + !size)
                                                        : NULL;
}

static void give_back(void)
{
    while (takes > 0)
        free(taken[--takes]);
}

static bool isolate(struct reader *reader, struct bytes bytes, struct header *header,
                    struct error *err)
{
    (void)reader, (void)bytes, (void)header;
    return error_set(err, ERR_DECODER_FAILED, "there is no decoder here");
}

static void export(const struct input *input, const struct exporter *exporter)
{
    struct export_map map = {
        {SAMPLE_F64, input->header.samples.width, .height = input->header.samples.height},
        .grid = input_grid(input),
        input->in_force.wavelength_nm};
    double *heights = malloc(samples_size(&map.samples));
    uint8_t *file = malloc(EXPORT_SLACK + exporter->most_a_pixel * window_size(map.grid.window));
    input_write_heights(input, heights);
    map.data = (const uint8_t *)heights;
    if (exporter->write)
        exporter->write(&map, file, &(struct error){0});
    free(file);
    free(heights);
}

static void decode(const struct input *input)
{
    float *decoded = malloc(input_decoded_size(input) + 1);
    struct frame frame = input_decode(input, decoded);
    volatile float last = frame.pixels[frame_size(&frame) - 1];
    (void)last;
    require(isfinite(frame.scale_nm) && frame.scale_nm != 0);
    free(decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct measure_options options;
    struct settings fields = {0};
    struct input input;
    struct error err;
    struct form form;
    if (size == 0)
        return 0;
    require(measure_options_parse(&fields, &options, &err));
    int *const chosen[] = {&options.input.decimal, &options.input.skip_rows,
                           &options.input.skip_columns, &options.input.empty_rows};
    for (int i = 0; i < 4; i++)
        *chosen[i] = (*data >> 2 * i & 3) % 3 - 1;
    options.input.default_unit = UNIT_NM;
    options.input.recorded = *data == UINT8_MAX;
    struct reader reader = {&options.input, &(struct warnings){0}, 4 * MIB, take, isolate};
    if (multipart_open(slice_of("multipart/form-data; boundary=b"),
                       (struct bytes){data + 1, size - 1}, &form, &fields, &err) &&
        input_describe(&reader, form.files[0], &input, &err)) {
        decode(&input);
        export(&input, &exporters[size % EXPORT_COUNT]);
    }
    modes_free(basis_decode((struct bytes){data + 1, size - 1}, &err));
    char *text = strndup((const char *)data + 1, size - 1);
    json_t *terms = term_table_read(text);
    require(terms);
    json_decref(terms);
    free(text);
    settings_clear(&fields);
    give_back();
    reader.room = 4 * MIB;
    appearance_of(&reader, (struct bytes){data + 1, size - 1}, options.input, size % 4 == 0,
                  &(struct appearance){0}, &err);
    give_back();
    return 0;
}
