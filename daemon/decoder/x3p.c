/* X3P (ISO 25178-72): main.xml describes heights in metres, and lists them or names their file. */
#include "daemon/decoder/zip_file.h"

#include <libxml/hash.h>
#include <libxml/xmlreader.h>
#include <stdio.h>

enum { DEEPEST = 8 };

/* No instrument's pixels are so large, and no surface is so smooth. */
#define WIDEST_PIXEL_M 0.1
#define LEAST_HEIGHT_M 1e-10

struct x3p {
    const struct zip_reader *reader;
    struct slice folder;   /* of main.xml */
    xmlHashTablePtr texts; /* of the elements, by their parent's name and their own */
    double *listed;        /* the values of its Datum elements */
    size_t count, room;
    int layers, layer;
};

static struct slice text(const struct x3p *x3p, const char *parent, const char *name)
{
    const char *found = xmlHashLookup2(x3p->texts, BAD_CAST parent, BAD_CAST name);
    return slice_trim(slice_of(found ? found : ""), BLANKS);
}

/* NaN if it is there, and is not a number. */
static double number(const struct x3p *x3p, const char *parent, const char *name, double otherwise)
{
    return slice_number_or(text(x3p, parent, name), otherwise);
}

/* A Datum is z, or x;y;z. An empty one is no data. */
static bool take_datum(const char *content, double *value, struct error *err)
{
    const char *last = strrchr(content, ';');
    struct slice z = slice_trim(slice_of(last ? last + 1 : content), BLANKS);
    return z.at == z.end || means_no_data(z) || slice_number(z, '.', value) ||
           error_set(err, ERR_DAMAGED_FRAME, "main.xml lists \"%.*s\" where a height should be",
                     QUOTE(z));
}

/* `path` has the names of the elements that are open. */
static bool take_node(struct x3p *x3p, xmlTextReaderPtr reader, const xmlChar *path[DEEPEST],
                      struct error *err)
{
    int type = xmlTextReaderNodeType(reader), depth = xmlTextReaderDepth(reader);
    if (type == XML_READER_TYPE_DOCUMENT_TYPE)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "main.xml has a DOCTYPE, which X3P does not use; flatd expands no entity");
    if (depth < 0 || depth >= DEEPEST)
        return true;
    if (type == XML_READER_TYPE_ELEMENT) {
        path[depth] = xmlTextReaderConstLocalName(reader);
        if (xmlStrEqual(path[depth], BAD_CAST "Datum") && x3p->count < x3p->room)
            x3p->listed[x3p->count++] = NAN;
    }
    if ((type != XML_READER_TYPE_TEXT && type != XML_READER_TYPE_CDATA) || depth < 2)
        return true;
    const xmlChar *content = xmlTextReaderConstValue(reader);
    if (content && xmlStrEqual(path[depth - 1], BAD_CAST "Datum"))
        return take_datum((const char *)content, &x3p->listed[x3p->count - 1], err);
    xmlHashAddEntry2(x3p->texts, path[depth - 2], path[depth - 1], xmlStrdup(content));
    return true;
}

/* As a stream, since a tree of listed heights would take many times the memory. */
static bool parse(struct x3p *x3p, struct bytes xml, struct error *err)
{
    const struct decoder_input *upload = x3p->reader->upload;
    x3p->room = xml.size / strlen("<Datum/>") + 1;
    if (!(x3p->listed = upload_take(upload, x3p->room * sizeof(double), err)))
        return false;
    x3p->texts = xmlHashCreate(0);
    xmlTextReaderPtr reader =
        xmlReaderForMemory((const char *)xml.data, (int)fmin((double)xml.size, INT_MAX), NULL, NULL,
                           XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    const xmlChar *path[DEEPEST] = {0};
    int status;
    while ((status = xmlTextReaderRead(reader)) == 1)
        if (!take_node(x3p, reader, path, err))
            return false;
    if (status != 0)
        return upload_refuse(upload, "main.xml", err);
    return xmlStrEqual(path[0], BAD_CAST "ISO5436_2") ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "the file is a zip archive whose main.xml is not X3P's; unpack it, and send "
                     "one map at a time");
}

static bool is_rotated(const struct x3p *x3p)
{
    for (int i = 0; i < 9; i++) {
        const char name[] = {'r', (char)('1' + i / 3), (char)('1' + i % 3), '\0'};
        double plain = i / 3 == i % 3;
        if (!(fabs(number(x3p, "Rotation", name, plain) - plain) < 1e-12))
            return true;
    }
    return false;
}

/* What the file holds, if that is not a surface on an upright grid. */
static const char *other_kind(const struct x3p *x3p)
{
    struct slice feature = text(x3p, "Record1", "FeatureType");
    if (!slice_among(feature, "SUR"))
        return slice_among(feature, "PRF")   ? "profiles (PRF)"
               : slice_among(feature, "PCL") ? "a point cloud (PCL)"
                                             : "no known FeatureType";
    if (!slice_among(text(x3p, "CX", "AxisType"), "I") ||
        !slice_among(text(x3p, "CY", "AxisType"), "I"))
        return "absolute x or y axes";
    if (number(x3p, "CX", "Increment", 0) < 0 || number(x3p, "CY", "Increment", 0) < 0)
        return "an axis with a negative increment";
    return is_rotated(x3p) ? "a rotation of its axes" : NULL;
}

static bool read_geometry(struct x3p *x3p, struct header *header, struct error *err)
{
    const char *other = other_kind(x3p);
    if (other)
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the X3P file has %s; flatd reads a surface on an even, upright grid, so "
                         "export it as one, or as x, y, z text",
                         other);
    double column_m = number(x3p, "CX", "Increment", NAN),
           row_m = number(x3p, "CY", "Increment", NAN),
           layers = number(x3p, "MatrixDimension", "SizeZ", 1);
    header->pixel_mm = column_m < WIDEST_PIXEL_M ? column_m * 1e3 : NAN;
    header->pixel_aspect = row_m / column_m;
    header->unit = units[UNIT_M];
    header->gain = number(x3p, "CZ", "Increment", 1);
    header->zero = number(x3p, "CZ", "Offset", 0);
    header->measured_at = date_from_iso(text(x3p, "Record2", "Date"));
    return header_shape(header, SAMPLE_F64, number(x3p, "MatrixDimension", "SizeX", 0),
                        number(x3p, "MatrixDimension", "SizeY", 0), err) &&
           format_check_factor("number of layers", layers, 1, 1e6, err) &&
           format_choose_image(x3p->reader->upload->options->image, x3p->layers = (int)layers,
                               &x3p->layer, err);
}

/* Its MD5 sum is not checked: the archive's CRC covers the same bytes, in a fraction of the time.
 */
static bool load_link(const struct x3p *x3p, struct slice link, size_t size, struct bytes *member,
                      struct error *err)
{
    char name[512];
    take_prefix(&link, "./");
    snprintf(name, sizeof name, "%.*s%.*s", (int)slice_size(x3p->folder), x3p->folder.at,
             (int)slice_size(link), link.at);
    zip_int64_t index = zip_name_locate(x3p->reader->zip, name, ZIP_FL_NOCASE);
    if (index < 0)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "main.xml refers to \"%.*s\", which is not in the archive", QUOTE(link));
    if (!zip_member_load(x3p->reader, index, member, err))
        return false;
    return member->size == size ||
           error_set(err, ERR_DAMAGED_FRAME, "%.*s has %zu bytes, and main.xml calls for %zu",
                     QUOTE(link), member->size, size);
}

/* A bit for each point, from the lowest up, is 0 for no data. Integers have no NaN to say so. */
static bool apply_validity(const struct x3p *x3p, struct slice link, struct header *header,
                           struct error *err)
{
    size_t points = (size_t)header->samples.width * header->samples.height;
    const struct sample_info *type = &sample_types[header->samples.type];
    const uint8_t *stored = header->data;
    struct bytes bits;
    if (!load_link(x3p, link, (points * x3p->layers + 7) / 8, &bits, err))
        return false;
    header->samples.type = SAMPLE_F64;
    double *values = upload_take_samples(x3p->reader->upload, header, err);
    if (!values)
        return false;
    type->read(stored, (int)points, false, values);
    for (size_t i = 0, bit = points * x3p->layer; i < points; i++, bit++)
        values[i] = bits.data[bit / 8] >> bit % 8 & 1 ? values[i] : NAN;
    return true;
}

static bool read_linked(const struct x3p *x3p, struct slice link, struct header *header,
                        struct error *err)
{
    static const char letters[] = "ILFD";
    static const enum sample_type types[] = {SAMPLE_I16, SAMPLE_I32, SAMPLE_F32, SAMPLE_F64};
    struct slice letter = text(x3p, "CZ", "DataType"),
                 validity = text(x3p, "DataLink", "ValidPointsLink");
    if (slice_size(letter) != 1 || !is_one_of(*letter.at, letters))
        return error_set(err, ERR_DAMAGED_FRAME,
                         "main.xml gives the heights' DataType as \"%.*s\", not as I, L, F or D",
                         QUOTE(letter));
    header->samples.type = types[strchr(letters, *letter.at) - letters];
    size_t size = samples_size(&header->samples);
    struct bytes data;
    if (!load_link(x3p, link, size * x3p->layers, &data, err))
        return false;
    header->data = data.data + size * x3p->layer;
    return validity.at == validity.end || apply_validity(x3p, validity, header, err);
}

static bool read_listed(const struct x3p *x3p, struct header *header, struct error *err)
{
    size_t points = (size_t)header->samples.width * header->samples.height;
    if (x3p->count != points * x3p->layers)
        return error_set(err, ERR_DAMAGED_FRAME, "main.xml lists %zu heights, and calls for %zu",
                         x3p->count, points * x3p->layers);
    header->data = (const uint8_t *)(x3p->listed + points * x3p->layer);
    return true;
}

/* Programs disagree on whether the increment scales floats, or only states their resolution. */
static bool check_scale(const struct header *header, struct error *err)
{
    double largest = 0;
    for (int row = 0; header->gain != 1 && row < header->samples.height; row++)
        for (int column = 0; column < header->samples.width; column++) {
            largest = fmax(largest, fabs(samples_at(&header->samples, header->data, row, column)));
            if (largest >= 1 || !(largest * fabs(header->gain) < LEAST_HEIGHT_M))
                return true;
        }
    return largest == 0 ||
           error_set(err, ERR_AMBIGUOUS,
                     "the z Increment of %g leaves every height below %g m, so the values may be "
                     "metres already; export the file with an Increment of 1",
                     header->gain, LEAST_HEIGHT_M);
}

bool x3p_read(const struct zip_reader *reader, zip_int64_t description, struct header *header,
              struct error *err)
{
    struct x3p x3p = {reader, .folder = slice_of(zip_member_name(reader, description))};
    x3p.folder.end -= strlen("main.xml");
    struct bytes xml;
    if (!zip_member_load(reader, description, &xml, err) || !parse(&x3p, xml, err) ||
        !read_geometry(&x3p, header, err))
        return false;
    struct slice link = text(&x3p, "DataLink", "PointDataLink");
    return (link.at < link.end ? read_linked(&x3p, link, header, err)
                               : read_listed(&x3p, header, err)) &&
           check_scale(header, err);
}
