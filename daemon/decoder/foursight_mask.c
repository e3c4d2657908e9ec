/*
 * 4Sight's analysis mask. Each shape is an attribute, "kind|numbers|Mask Inside|number|canvas", and
 * takes its inside or its outside away. x runs right and y down, from the centre of the first
 * pixel.
 */
#include "daemon/decoder/hdf5.h"

#include <stdlib.h>

enum { MOST_NUMBERS = 1 << 16 };
enum { BOX_LEFT, BOX_TOP, BOX_WIDTH, BOX_HEIGHT, BOX_ANGLE, BOX_FIELDS };

struct shape {
    bool round, masks_inside;
    size_t count;
    double numbers[MOST_NUMBERS]; /* the box round an ellipse, or each corner's x and y */
};

/* Gives how many there are, or 0 if there is anything else. */
static size_t read_numbers(struct slice text, size_t most, double *numbers)
{
    size_t count = 0;
    for (;; count++) {
        while (text.at < text.end && is_one_of(*text.at, "()[], "))
            text.at++;
        if (text.at == text.end)
            return count;
        if (count == most || !take_number(&text, '.', &numbers[count]) ||
            !(fabs(numbers[count]) < 1e9))
            return 0;
    }
}

static struct slice take_part(struct slice *rest)
{
    struct slice part;
    take_until(rest, "|", &part);
    take_prefix(rest, "|");
    return slice_trim(part, BLANKS);
}

/* The canvas, where there is one, is the frame that the shape was drawn on. */
static bool fits_frame(struct slice canvas, const struct samples *frame)
{
    double box[BOX_ANGLE];
    return canvas.at == canvas.end ||
           (read_numbers(canvas, BOX_ANGLE, box) == BOX_ANGLE && box[BOX_LEFT] == 0 &&
            box[BOX_TOP] == 0 && box[BOX_WIDTH] == frame->width &&
            box[BOX_HEIGHT] == frame->height);
}

/* Gives what is wrong with it, or NULL. */
static const char *read_shape(struct slice text, const struct samples *frame, struct shape *shape)
{
    struct slice kind = take_part(&text), geometry = take_part(&text), side = take_part(&text);
    take_part(&text);
    double *numbers = shape->numbers;
    numbers[BOX_ANGLE] = 0;
    shape->count = read_numbers(geometry, MOST_NUMBERS, numbers);
    shape->round = slice_among(kind, "circle ellipse");
    if (!shape->round && !slice_among(kind, "rect square polygon"))
        return "is of a kind that flatd does not know";
    if (shape->round ? shape->count < BOX_ANGLE || shape->count > BOX_FIELDS ||
                           numbers[BOX_WIDTH] * numbers[BOX_HEIGHT] == 0
                     : shape->count / 2 < 3)
        return "has numbers that flatd cannot read";
    shape->masks_inside = take_fields(&side, "Mask Inside");
    if (!shape->masks_inside && !take_fields(&side, "Mask Outside"))
        return "is marked neither Mask Inside nor Mask Outside";
    return fits_frame(take_part(&text), frame) ? NULL : "was drawn on another frame";
}

/* Each of these gives the x at which the outline crosses a line, rising, and how many there are. */

/* The box is turned about its centre, by radians from x towards y. */
static size_t cross_ellipse(const double *box, double y, double *crossings)
{
    double a = box[BOX_WIDTH] / 2, b = box[BOX_HEIGHT] / 2, c = cos(box[BOX_ANGLE]),
           s = sin(box[BOX_ANGLE]), down = y - (box[BOX_TOP] + b),
           reach_squared = a * a * s * s + b * b * c * c;
    if (!(down * down < reach_squared))
        return 0;
    double middle = box[BOX_LEFT] + a + down * c * s * (a * a - b * b) / reach_squared,
           half = fabs(a * b) * sqrt(reach_squared - down * down) / reach_squared;
    crossings[0] = middle - half;
    crossings[1] = middle + half;
    return 2;
}

/* An odd number at the end is an angle, by which the corners have been turned already. */
static size_t cross_polygon(const struct shape *shape, double y, double *crossings)
{
    size_t corners = shape->count / 2, count = 0;
    for (size_t i = 0; i < corners; i++) {
        const double *from = shape->numbers + 2 * i, *to = shape->numbers + 2 * ((i + 1) % corners);
        if ((from[1] <= y) != (to[1] <= y))
            crossings[count++] = from[0] + (y - from[1]) / (to[1] - from[1]) * (to[0] - from[0]);
    }
    qsort(crossings, count, sizeof *crossings, compare_doubles);
    return count;
}

/* Those of a row's pixels whose centres lie between `from` and `to`. */
static void blank(const struct samples *frame, void *heights, int row, double from, double to)
{
    size_t start = (size_t)row * frame->width,
           first = start + (size_t)fmin(fmax(ceil(from), 0), frame->width),
           end = start + (size_t)fmin(fmax(ceil(to), 0), frame->width);
    for (size_t i = first; i < end; i++)
        if (frame->type == SAMPLE_F32)
            ((float *)heights)[i] = NAN;
        else
            ((double *)heights)[i] = NAN;
}

static void draw(const struct shape *shape, const struct samples *frame, void *heights)
{
    static double edges[MOST_NUMBERS / 2 + 2] = {-INFINITY}; /* outside and inside by turns */
    for (int row = 0; row < frame->height; row++) {
        size_t count = shape->round ? cross_ellipse(shape->numbers, row, edges + 1)
                                    : cross_polygon(shape, row, edges + 1);
        edges[count + 1] = INFINITY;
        for (size_t i = shape->masks_inside; i <= count; i += 2)
            blank(frame, heights, row, edges[i], edges[i + 1]);
    }
}

struct drawing {
    const struct samples *frame;
    void *heights;
    struct error *err;
};

static herr_t draw_attribute(hid_t group, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    static struct shape shape;
    const struct drawing *drawing = context;
    struct slice text = h5_long_text(group, name);
    const char *fault = read_shape(text, drawing->frame, &shape);
    if (fault)
        error_format(drawing->err, ERR_AMBIGUOUS,
                     "a shape of the 4Sight file's analysis mask, \"%.*s\", %s; to measure without "
                     "the mask, add file_mask=ignore",
                     QUOTE(text), fault);
    else
        draw(&shape, drawing->frame, drawing->heights);
    return fault != NULL;
}

static bool is_switched_on(hid_t measurement)
{
    char text[H5_TEXT_SIZE];
    hid_t options = h5_open(measurement, "analyzed/opts");
    return slice_among(h5_text(options, "do_analysis_mask", NULL, text), "1 True") ||
           h5_number(options, "do_analysis_mask", NULL) == 1;
}

/* Heights that lie within the file are taken from the daemon's own copy of it. */
static void *own_heights(const struct decoder_input *upload, struct header *header,
                         struct error *err)
{
    const uint8_t *stored = header->data;
    if ((uintptr_t)stored - (uintptr_t)upload->file.data >= upload->file.size)
        return (void *)stored;
    void *copy = upload_take_samples(upload, header, err);
    return copy ? memcpy(copy, stored, samples_size(&header->samples)) : NULL;
}

bool foursight_apply_mask(const struct decoder_input *upload, hid_t measurement,
                          struct header *header, struct error *err)
{
    hid_t shapes = h5_open(measurement, "maskshapes/Analysis");
    if (shapes < 0 || !is_switched_on(measurement) || H5Aget_num_attrs(shapes) == 0)
        return true;
    struct drawing drawing = {&header->samples, own_heights(upload, header, err), err};
    if (!drawing.heights)
        return false;
    header->masked = true;
    herr_t stopped =
        H5Aiterate2(shapes, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, draw_attribute, &drawing);
    return stopped == 0 || (stopped < 0 && upload_refuse(upload, "its 4Sight analysis mask", err));
}
