/* NumPy's .npy, versions 1.0 to 3.0: a signature, a Python dictionary as text, then the array. */
#include "proto/formats/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"
#define OFFSET_NOTE "# offset_px"
enum {
    SIGNATURE_SIZE = sizeof SIGNATURE - 1,
    LONGEST_DICTIONARY = 65535,
    MOST_AXES = NPY_MOST_AXES
};

struct dictionary {
    char descr[16];
    int fortran_order, axes; /* -1 until seen */
    long long shape[MOST_AXES];
    bool located;
    long offset_px[2];
};

/* Steps over the token, if it comes next, and over the blanks around it. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    *at += strspn(*at, " \t\r\n");
    return true;
}

static bool take_string(const char **at, char *text, size_t size)
{
    const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
    if (!end || (size_t)(end - *at) > size)
        return false;
    snprintf(text, size, "%.*s", (int)(end - *at - 1), *at + 1);
    *at = end + 1;
    return true;
}

static bool take_shape(const char **at, struct dictionary *dictionary)
{
    if (!take(at, "("))
        return false;
    for (dictionary->axes = 0; !take(at, ")"); dictionary->axes++) {
        if (dictionary->axes == MOST_AXES || **at < '0' || **at > '9')
            return false;
        char *end;
        dictionary->shape[dictionary->axes] = strtoll(*at, &end, 10);
        *at = end;
        take(at, "L"); /* Python 2 */
        if (!take(at, ",") && **at != ')')
            return false;
    }
    return true;
}

static bool take_value(const char **at, const char *key, struct dictionary *dictionary)
{
    if (strcmp(key, "descr") == 0)
        return take_string(at, dictionary->descr, sizeof dictionary->descr);
    if (strcmp(key, "shape") == 0)
        return take_shape(at, dictionary);
    if (strcmp(key, "fortran_order") != 0)
        return false;
    dictionary->fortran_order = take(at, "True");
    return dictionary->fortran_order || take(at, "False");
}

static bool parse_dictionary(const char *at, struct dictionary *dictionary)
{
    *dictionary = (struct dictionary){.fortran_order = -1, .axes = -1};
    if (!take(&at, "{"))
        return false;
    while (!take(&at, "}")) {
        char key[16];
        if (!take_string(&at, key, sizeof key) || !take(&at, ":") ||
            !take_value(&at, key, dictionary) || (!take(&at, ",") && *at != '}'))
            return false;
    }
    dictionary->located = take(&at, OFFSET_NOTE);
    for (int i = 0; dictionary->located && i < 2; i++) {
        char *end;
        dictionary->offset_px[i] = strtol(at, &end, 10);
        dictionary->located = end > at && offset_in_range((double)dictionary->offset_px[i]);
        at = end;
    }
    return dictionary->descr[0] && dictionary->fortran_order >= 0 && dictionary->axes >= 0;
}

static bool read_type(const char *descr, struct samples *samples, struct error *err)
{
    if (strcmp(descr, "|b1") == 0) /* booleans, as masks often are */
        descr = "|u1";
    for (int type = 0; type < SAMPLE_TYPE_COUNT; type++) {
        const struct sample_info *info = &sample_types[type];
        char code[] = {info->name[0], (char)('0' + info->size), '\0'};
        if (strchr(info->size == 1 ? "<>=|" : "<>=", descr[0]) && strcmp(descr + 1, code) == 0) {
            samples->type = type;
            samples->big_endian = descr[0] == '>';
            return true;
        }
    }
    return error_set(
        err, ERR_UNKNOWN_FORMAT,
        "the .npy file has dtype '%s'; heights must be floats or integers of up to 64 bits", descr);
}

static bool read_sides(const long long sides[2], struct samples *samples, struct error *err)
{
    if (!format_check_shape((double)sides[1], (double)sides[0], err))
        return false;
    samples->height = (int)sides[0];
    samples->width = (int)sides[1];
    return true;
}

static bool read_shape(struct dictionary *dictionary, bool is_stack, struct header *header,
                       struct error *err)
{
    /* Axes of length 1 do not change the order in memory. */
    long long *shape = dictionary->shape;
    int axes = 0;
    for (int i = 0; i < dictionary->axes; i++)
        if (shape[i] != 1 || axes + dictionary->axes - i <= 2)
            shape[axes++] = shape[i];
    if (axes == 3 && is_stack) {
        if (shape[0] > MOST_FRAMES)
            return error_set(
                err, ERR_BAD_SHAPE,
                "as (frames, rows, columns), the array has %lld frames; a stack takes %d to %d",
                shape[0], LEAST_FRAMES, MOST_FRAMES);
        header->frames = (int)*shape++;
        header->frames_vary_fastest = dictionary->fortran_order;
    } else if (axes != 2) {
        return error_set(
            err, ERR_BAD_SHAPE,
            "the .npy array is %d-dimensional; a frame has 2 dimensions, rows and columns%s",
            dictionary->axes, axes == 3 ? "; for a camera's frames, add interferogram=stack" : "");
    }
    return read_sides(shape, &header->samples, err);
}

/* Gives *array what follows the header. */
static bool read_dictionary(struct bytes bytes, struct dictionary *dictionary, struct bytes *array,
                            struct error *err)
{
    if (bytes.size < SIGNATURE_SIZE + 6)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the .npy file is truncated: it has only %zu bytes", bytes.size);
    const uint8_t *version = bytes.data + SIGNATURE_SIZE;
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the .npy file is version %d.%d; flatd reads 1.0 to 3.0", version[0],
                         version[1]);
    size_t length_size = version[0] == 1 ? 2 : 4, start = SIGNATURE_SIZE + 2 + length_size,
           length = 0;
    memcpy(&length, version + 2, length_size);
    if (length > bytes.size - start)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the .npy file is truncated: its header takes %zu bytes, and it has %zu",
                         start + length, bytes.size);
    if (length > LONGEST_DICTIONARY)
        return error_set(err, ERR_TOO_LARGE, "the .npy header is %zu bytes; the limit is %d",
                         length, LONGEST_DICTIONARY);

    char text[LONGEST_DICTIONARY + 1];
    *(char *)mempcpy(text, bytes.data + start, length) = '\0';
    if (!parse_dictionary(text, dictionary))
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the .npy header does not describe a plain array by descr, fortran_order and "
            "shape: %.*s",
            min_int((int)strcspn(text, "}\n") + 1, 100), text);
    *array = (struct bytes){bytes.data + start + length, bytes.size - start - length};
    return true;
}

/* As read_dictionary, and gives the samples their type and order. */
static bool read_header(struct bytes bytes, struct dictionary *dictionary, struct samples *samples,
                        struct bytes *array, struct error *err)
{
    if (!read_dictionary(bytes, dictionary, array, err))
        return false;
    samples->by_columns = dictionary->fortran_order;
    return read_type(dictionary->descr, samples, err);
}

/* `maps` is 0 for a frame. */
static bool check_length(const struct dictionary *dictionary, const struct samples *samples,
                         int maps, size_t found, struct error *err)
{
    size_t wanted = samples_size(samples) * max_int(maps, 1);
    char first_axis[16] = "";
    if (maps > 0)
        snprintf(first_axis, sizeof first_axis, "%d, ", maps);
    return found == wanted ||
           error_set(err, ERR_DAMAGED_FRAME,
                     "the .npy file is %s: shape (%s%d, %d) of '%s' takes %zu bytes after the "
                     "header, and it has %zu",
                     found < wanted ? "truncated" : "longer than its header says", first_axis,
                     samples->height, samples->width, dictionary->descr, wanted, found);
}

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    struct dictionary dictionary;
    struct bytes array;
    if (!read_header(bytes, &dictionary, &header->samples, &array, err) ||
        !read_shape(&dictionary, reader->options->interferogram == INTERFEROGRAM_STACK, header,
                    err))
        return false;
    header->data = array.data;
    for (int i = 0; (header->located = dictionary.located) && i < 2; i++)
        header->offset_px[i] = (int)dictionary.offset_px[i];
    return check_length(&dictionary, &header->samples, header->frames, array.size, err);
}

const struct format format_npy = {"npy", SIGNED(SIGNATURE), .read = read_file};

bool npy_read_stack(struct bytes bytes, int most_maps, struct npy_stack *stack, struct error *err)
{
    struct dictionary dictionary;
    struct bytes array;
    const long long *shape = dictionary.shape;
    if (!format_matches(&format_npy, bytes))
        return error_set(
            err, bytes.size ? ERR_UNKNOWN_FORMAT : ERR_EMPTY_BODY,
            "the body is not a .npy file; send one array of (modes, rows, columns), as "
            "numpy.save writes it");
    if (!read_header(bytes, &dictionary, &stack->samples, &array, err))
        return false;
    if (dictionary.axes != 3)
        return error_set(
            err, ERR_BAD_SHAPE,
            "the .npy array is %d-dimensional; a basis has 3 dimensions, (modes, rows, "
            "columns), even for one mode",
            dictionary.axes);
    if (shape[0] < 1 || shape[0] > most_maps)
        return error_set(
            err, shape[0] ? ERR_TOO_LARGE : ERR_BAD_SHAPE,
            "as (modes, rows, columns), the array has %lld modes; a basis takes 1 to %d", shape[0],
            most_maps);
    if (!read_sides(shape + 1, &stack->samples, err))
        return error_set(err, err->code, "the array is read as (modes, rows, columns), so %s",
                         err->message);
    stack->maps = (int)shape[0];
    stack->data = array.data;
    return check_length(&dictionary, &stack->samples, stack->maps, array.size, err);
}

bool npy_describe(struct bytes bytes, struct npy_array *array)
{
    struct dictionary dictionary;
    struct error ignored;
    if (!format_matches(&format_npy, bytes) ||
        !read_dictionary(bytes, &dictionary, &array->values, &ignored))
        return false;
    array->samples = (struct samples){.by_columns = dictionary.fortran_order};
    array->is_real = read_type(dictionary.descr, &array->samples, &ignored);
    array->kind = dictionary.descr[1];
    array->axes = dictionary.axes;
    for (int i = 0; i < dictionary.axes; i++)
        array->shape[i] = (size_t)dictionary.shape[i];
    return true;
}

void npy_write_stack_header(enum sample_type type, int frames, int width, int height, uint8_t *out)
{
    char first_axis[16] = "";
    if (frames > 1)
        snprintf(first_axis, sizeof first_axis, "%d, ", frames);
    enum { START = SIGNATURE_SIZE + 4, LENGTH = NPY_HEADER_SIZE - START };
    const uint8_t version_and_length[] = {1, 0, LENGTH, 0};
    memcpy(mempcpy(out, SIGNATURE, SIGNATURE_SIZE), version_and_length, sizeof version_and_length);
    int used =
        snprintf((char *)out + START, LENGTH,
                 "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (%s%d, %d), }",
                 sample_types[type].name[0], sample_types[type].size, first_axis, height, width);
    memset(out + START + used, ' ', LENGTH - used);
    out[NPY_HEADER_SIZE - 1] = '\n';
}

void npy_write_header(enum sample_type type, int width, int height, uint8_t *out)
{
    npy_write_stack_header(type, 1, width, height, out);
}

void npy_note_offset(int column, int row, uint8_t *header)
{
    enum { ROOM = 32 }; /* at the end, which the longest dictionary leaves blank */
    char note[ROOM];
    int length = snprintf(note, sizeof note, OFFSET_NOTE " %d %d", column, row);
    memcpy(header + NPY_HEADER_SIZE - ROOM, note, length);
}

size_t npy_size(const struct frame *frame, enum sample_type type)
{
    return NPY_HEADER_SIZE + frame_size(frame) * sample_types[type].size;
}

void npy_write(const struct frame *frame, enum sample_type type, uint8_t *out)
{
    npy_write_header(type, frame->width, frame->height, out);
    out += NPY_HEADER_SIZE;
    for (int row = 0; row < frame->height; row++) {
        const float *pixels = frame_row(frame, row);
        for (int column = 0; column < frame->width; column++) {
            double wide = pixel_has_data(pixels[column], frame->marker)
                              ? frame->offset_nm + frame->scale_nm * pixels[column]
                              : NAN;
            float narrow = (float)wide;
            out = type == SAMPLE_F64 ? mempcpy(out, &wide, sizeof wide)
                                     : mempcpy(out, &narrow, sizeof narrow);
        }
    }
}
