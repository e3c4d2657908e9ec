/* Gathers pictures into upright frames of one size and type, and keeps one colour of them. */
#include "daemon/decoder/camera/camera.h"

#include "proto/options/option.h"

#include <stdlib.h>

enum { UPRIGHT = 1, FIRST_TRANSPOSED = 5, LAST_ORIENTATION = 8 };

/* For each orientation: whether the picture is shown from its last stored column, and last row. */
static const bool reversed[LAST_ORIENTATION + 1][2] = {
    [2] = {true, false}, [3] = {true, true}, [4] = {false, true},
    [6] = {false, true}, [7] = {true, true}, [8] = {true, false}};

void *frames_scratch(const struct frames *frames, double size, struct error *err)
{
    if (!upload_check_size(frames->upload, size, err))
        return NULL;
    void *memory = calloc(1, (size_t)size + 1);
    if (!memory)
        upload_refuse(frames->upload, "its image", err);
    return memory;
}

static struct shot upright(struct shot shot)
{
    if (shot.orientation < UPRIGHT || shot.orientation > LAST_ORIENTATION)
        shot.orientation = UPRIGHT;
    if (reversed[shot.orientation][0]) {
        shot.data += (shot.samples.width - 1) * shot.column_step;
        shot.column_step = -shot.column_step;
    }
    if (reversed[shot.orientation][1]) {
        shot.data += (shot.samples.height - 1) * shot.row_step;
        shot.row_step = -shot.row_step;
    }
    struct shot stored = shot;
    if (shot.orientation >= FIRST_TRANSPOSED) {
        shot.samples.width = stored.samples.height;
        shot.samples.height = stored.samples.width;
        shot.column_step = stored.row_step;
        shot.row_step = stored.column_step;
    }
    return shot;
}

static bool check_alike(const struct shot *shot, const struct shot *first, int number,
                        struct error *err)
{
    const struct samples *own = &shot->samples, *wanted = &first->samples;
    if (shot->orientation != first->orientation || shot->bottom_up != first->bottom_up)
        return error_set(err, ERR_AMBIGUOUS,
                         "frame %d is marked with another orientation than the first; turn the "
                         "camera's automatic rotation off, or remove the marks",
                         number);
    if (own->width != wanted->width || own->height != wanted->height)
        return error_set(err, ERR_BAD_SHAPE,
                         "frame %d is %d x %d pixels, and the first is %d x %d; a stack's frames "
                         "must be of one size",
                         number, own->width, own->height, wanted->width, wanted->height);
    if (own->type == wanted->type && own->big_endian != wanted->big_endian)
        return error_set(err, ERR_BAD_SHAPE,
                         "frame %d has another byte order than the first; save them all alike",
                         number);
    return (own->type == wanted->type && !shot->colour_step == !first->colour_step) ||
           error_set(err, ERR_BAD_SHAPE,
                     "frame %d is %s %s, and the first is %s %s; a stack's frames must be of one "
                     "type",
                     number, sample_types[own->type].name, shot->colour_step ? "colour" : "grey",
                     sample_types[wanted->type].name, first->colour_step ? "colour" : "grey");
}

static void copy_colour(const struct shot *shot, int colour, uint8_t *out)
{
    size_t size = sample_types[shot->samples.type].size, width = shot->samples.width;
    for (int row = 0; row < shot->samples.height; row++, out += width * size) {
        const uint8_t *in = shot->data + row * shot->row_step + colour * shot->colour_step;
        if (shot->column_step == (ptrdiff_t)size)
            memcpy(out, in, width * size);
        else
            for (size_t byte = 0; byte < size; byte++)
                for (size_t column = 0; column < width; column++)
                    out[column * size + byte] = (in + byte)[(ptrdiff_t)column * shot->column_step];
    }
}

/* In a palette of colours, the index may be the count, or the colours may be rounded counts. */
static bool look_up(const struct shot *shot, uint8_t *counts, size_t size, struct error *err)
{
    for (size_t i = 0; i < size; i++) {
        if (counts[i] >= shot->palette_size)
            return error_set(err, ERR_DAMAGED_FRAME,
                             "the file is damaged: a pixel lies outside its palette");
        const uint8_t *entry = shot->palette[counts[i]];
        if (entry[0] != entry[1] || entry[0] != entry[2])
            return error_set(err, ERR_UNKNOWN_FORMAT,
                             "the picture has a palette of colours, which are not a camera's "
                             "counts; save it as grey, or in full colour");
        counts[i] = entry[0];
    }
    return true;
}

static bool append(struct frames *frames, const struct shot *shot, int colour, struct error *err)
{
    size_t size = samples_size(&shot->samples), used = size * frames->header->frames;
    uint8_t *counts = realloc(frames->counts[colour], used + size);
    if (!counts)
        return upload_refuse(frames->upload, "its image", err);
    frames->counts[colour] = counts;
    counts += used;
    copy_colour(shot, colour, counts);
    for (size_t i = 0; shot->white_is_zero && i < size; i++)
        counts[i] = ~counts[i];
    return !shot->palette || look_up(shot, counts, size, err);
}

bool frames_add(struct frames *frames, const struct shot *stored, struct error *err)
{
    struct shot shot = upright(*stored);
    int *count = &frames->header->frames, channel = frames->upload->options->channel,
        only = shot.colour_step ? channel : 0;
    if (*count == MOST_FRAMES)
        return error_set(err, ERR_BAD_SHAPE, "a stack takes %d to %d frames, and this has more",
                         LEAST_FRAMES, MOST_FRAMES);
    if (frames->upload->options->interferogram == INTERFEROGRAM_MOSAIC &&
        shot.orientation != UPRIGHT)
        return error_set(err, ERR_AMBIGUOUS,
                         "the mosaic is marked as turned or mirrored, which would reorder its "
                         "cell; remove the mark, or for FITS add axes=plain");
    if (*count == 0)
        frames->first = shot;
    double size = (double)samples_size(&shot.samples) * (only == OPTION_UNSET ? COLOURS : 1);
    if (!check_alike(&shot, &frames->first, *count + 1, err) ||
        !upload_check_size(frames->upload, size * (*count + 1), err))
        return false;
    for (int colour = 0; colour < COLOURS; colour++)
        if ((only == OPTION_UNSET || only == colour) && !append(frames, &shot, colour, err))
            return false;
    ++*count;
    return true;
}

static double count_in(const struct header *header, const uint8_t *counts, size_t index)
{
    const struct samples *samples = &header->samples;
    return sample_at(counts + index * sample_types[samples->type].size, samples->type,
                     samples->big_endian);
}

/*
 * How much the counts change from frame to frame, or in a lone frame, over a few pixels. Steady
 * light, however bright, adds nothing. The reach is odd, so that a mosaic's cell shows.
 */
static double fringe_strength(const struct header *header, const uint8_t *counts)
{
    enum { REACH = 3, SAMPLES_A_SIDE = 128 };
    size_t width = header->samples.width, height = header->samples.height, area = width * height;
    double sum = 0;
    for (size_t row = 0; row + REACH < height; row += height / SAMPLES_A_SIDE | 1)
        for (size_t column = 0; column + REACH < width; column += width / SAMPLES_A_SIDE | 1) {
            size_t at = row * width + column;
            double first = count_in(header, counts, at);
            if (header->frames == 1)
                sum += fmax(0, pow(count_in(header, counts, at + REACH) - first, 2) +
                                   pow(count_in(header, counts, at + REACH * width) - first, 2));
            for (int frame = 1; frame < header->frames; frame++)
                sum += fmax(0, pow(count_in(header, counts, at + frame * area) - first, 2));
        }
    return sum;
}

void frames_finish(const struct frames *frames)
{
    struct header *header = frames->header;
    double strongest = -1;
    header->samples = frames->first.samples;
    header->bottom_up = frames->first.bottom_up;
    header->data = frames->counts[0];
    for (int colour = 0; frames->first.colour_step && colour < COLOURS; colour++) {
        const uint8_t *counts = frames->counts[colour];
        double strength = counts ? fringe_strength(header, counts) : -1;
        if (strength > strongest) {
            strongest = strength;
            header->data = counts;
            header->channel = colour;
        }
    }
}
