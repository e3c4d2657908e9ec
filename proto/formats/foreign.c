#include "proto/formats/foreign.h"

#define PICTURE                                                                                    \
    "a picture has no scale, so export the heights from the program that drew it, or send a "      \
    "camera's fringes as PNG with interferogram=stack, mosaic or single"
#define DOCUMENT "send the heights alone, as CSV or in the instrument's own file"
#define CONVERT "export it as X3P, SDF or .sur, from its own program or from Gwyddion"
#define SAVE_ARRAY "save its map of heights as .npy or CSV"
#define MESH "export its surface as a list of x, y and z"
#define UNPACK "unpack it, and send the file as it is or gzipped"

/* So much of a file's start is searched for a second sign. */
enum { NEAR_START = 1024 };

static bool holds(struct bytes bytes, size_t most, const char *text)
{
    return memmem(bytes.data, bytes.size < most ? bytes.size : most, text, strlen(text)) != NULL;
}

static double word_at(struct bytes bytes, size_t at, bool big_endian)
{
    return at + sizeof(uint32_t) <= bytes.size ? sample_at(bytes.data + at, SAMPLE_U32, big_endian)
                                               : NAN;
}

static bool is_bzip2(struct bytes bytes)
{
    return holds(bytes, 10, "1AY&SY");
}

/* A picture for preview comes first. */
static bool is_keyence(struct bytes bytes)
{
    return bytes.size > 9 && memcmp(bytes.data + 7, "BM", 2) == 0;
}

static bool is_text_stl(struct bytes bytes)
{
    return holds(bytes, NEAR_START, "facet normal");
}

/* A title, a count of triangles, and exactly that many. */
static bool is_binary_stl(struct bytes bytes)
{
    enum { TITLE = 80, HEAD = 84, TRIANGLE = 50 };
    return bytes.size > HEAD &&
           HEAD + TRIANGLE * word_at(bytes, TITLE, false) == (double)bytes.size;
}

static bool is_ply(struct bytes bytes)
{
    return holds(bytes, NEAR_START, "\nformat ") && holds(bytes, NEAR_START, "\nelement ");
}

/* Not any tag, since a table may have its title or its notes in angle brackets. */
static bool is_markup(struct bytes bytes)
{
    struct slice text = slice_trim(bytes_text(bytes), BLANKS);
    return take_prefix(&text, "<?xml") || take_prefix(&text, "<!DOCTYPE") ||
           take_prefix(&text, "<html") || take_prefix(&text, "<table") ||
           take_prefix(&text, "<svg");
}

/* It has no signature, but begins with its date as C prints one, in a field of 128 bytes. */
static bool is_plu(struct bytes bytes)
{
    enum { DATE_FIELD = 128 };
    size_t size = bytes.size > DATE_FIELD ? strnlen((const char *)bytes.data, DATE_FIELD) : 0;
    return size > 0 && size < DATE_FIELD &&
           date_spelt(bytes_text((struct bytes){bytes.data, size}), "%a %b %d %H:%M:%S %Y").kind;
}

/* No signature either: a type in four digits, two sides, a flag for complex, and a name. */
static bool is_first_matlab(struct bytes bytes)
{
    enum { NAME_AT = 20, LONGEST_NAME = 64 };
    bool big = word_at(bytes, 0, true) >= 1000 && word_at(bytes, 0, true) <= 1052;
    double type = word_at(bytes, 0, big) - 1000 * big, name_size = word_at(bytes, 16, big);
    return bytes.size > NAME_AT + LONGEST_NAME && type <= 52 && fmod(type, 10) <= 2 &&
           word_at(bytes, 12, big) <= 1 && name_size > 1 && name_size <= LONGEST_NAME &&
           is_letter((char)bytes.data[NAME_AT]) &&
           strnlen((const char *)bytes.data + NAME_AT, LONGEST_NAME) + 1 == (size_t)name_size;
}

/* One real matrix alone is a table under some notes, and is read as that. */
static bool is_octave_text(struct bytes bytes)
{
    int variables = 0, matrices = 0;
    if (!holds(bytes, NEAR_START, "# name: ") || !holds(bytes, NEAR_START, "\n# type: "))
        return false;
    for (struct slice rest = bytes_text(bytes), line; take_line(&rest, &line);) {
        variables += take_prefix(&line, "# type: ");
        matrices += take_prefix(&line, "# columns: ");
    }
    return variables != 1 || matrices != 1 || holds(bytes, NEAR_START, "complex matrix") ||
           holds(bytes, NEAR_START, "sparse ") || holds(bytes, NEAR_START, "diagonal matrix");
}

/* Its own reader does not know it then, and as a table it would lose its unit or be turned over. */
static bool has_buried_title(struct bytes bytes)
{
    static const char *const titles[] = {"Zygo ASCII Data File",
                                         "Zygo XYZ Data File",
                                         "Wyko ASCII Data File",
                                         "Listing of Wavefront Map",
                                         "aISO-",
                                         "aBCR-",
                                         "aNIST-"};
    struct slice rest = bytes_text(
                     (struct bytes){bytes.data, bytes.size < NEAR_START ? bytes.size : NEAR_START}),
                 line;
    take_prefix(&rest, "\uFEFF");
    const char *start = slice_trim(rest, BLANKS).at;
    while (take_line(&rest, &line)) {
        line = slice_trim(line, "\"" BLANKS);
        for (size_t i = 0; i < COUNT_OF(titles); i++)
            if (take_prefix(&line, titles[i]))
                return line.at - strlen(titles[i]) != start;
    }
    return false;
}

/* The instruments' signatures are as in Gwyddion's list of file types. */
static const struct foreign {
    const char *name, *cure;
    struct bytes signature;
    bool (*confirms)(struct bytes bytes); /* one that is short, or missing */
    size_t at;
} foreign_formats[] = {
    {"a GIF picture", PICTURE, SIGNED("GIF87a")},
    {"a GIF picture", PICTURE, SIGNED("GIF89a")},
    {"a WebP picture", PICTURE, SIGNED("WEBPVP8"), .at = 8},
    {"a PDF document", DOCUMENT, SIGNED("%PDF-")},
    {"an RTF document", DOCUMENT, SIGNED("{\\rtf")},
    {"an old Excel .xls, a Mountains .mnt or their like", DOCUMENT,
     SIGNED("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")},
    {"XML or HTML, such as a server's error page", DOCUMENT, .confirms = is_markup},

    {"a Gwyddion .gwy file", CONVERT, SIGNED("GwyContainer"), .at = 4},
    {"a Gwyddion .gsf file", CONVERT, SIGNED("Gwyddion Simple Field")},
    {"a Gwyddion .gxyzf file", CONVERT, SIGNED("Gwyddion XYZ Field")},
    {"a Sensofar .plu file", CONVERT, .confirms = is_plu},
    {"a Keyence .vk3 file", CONVERT, SIGNED("VK3_")},
    {"a Keyence .vk4 file", CONVERT, SIGNED("VK4_")},
    {"a Keyence .vk6 file", CONVERT, SIGNED("VK6"), is_keyence},
    {"a Keyence .vk7 file", CONVERT, SIGNED("VK7"), is_keyence},
    {"an Alicona .al3d file", CONVERT, SIGNED("AliconaImaging\0")},
    {"a Bruker .OPDx file", CONVERT, SIGNED("VCA DATA\1")},
    {"a Nanoscope file", CONVERT, SIGNED("\\*File list")},
    {"a Nanoscope file", CONVERT, SIGNED("\\*EC File list")},
    {"an FRT .frt file", CONVERT, SIGNED("FRTM_")},
    {"an Olympus .oir file", CONVERT, SIGNED("OLYMPUSRAWFORMAT")},
    {"a TrueMap .tmd file", CONVERT, SIGNED("Binary TrueMap Data File")},
    {"an Image Metrology .bcr file", CONVERT, SIGNED("fileformat = bcr")},

    {"Zygo, Wyko, Zemax or SDF text with something before its title",
     "send the file as its program saved it", .confirms = has_buried_title},

    {"a NetCDF file", SAVE_ARRAY, SIGNED("CDF\1")},
    {"a NetCDF file", SAVE_ARRAY, SIGNED("CDF\2")},
    {"a NetCDF file", SAVE_ARRAY, SIGNED("CDF\5")},
    {"an HDF4 file", SAVE_ARRAY, SIGNED("\x0E\3\x13\1")},
    {"a MATLAB file of version 4", "save it with -v7", .confirms = is_first_matlab},
    {"Octave's own binary", "save it with -v7", SIGNED("Octave-1-")},
    {"Octave's text, other than one plain matrix", "save it with -v7", SIGNED("#"), is_octave_text},

    {"an STL mesh", MESH, SIGNED("solid"), is_text_stl},
    {"an STL mesh", MESH, .confirms = is_binary_stl},
    {"a PLY mesh", MESH, SIGNED("ply"), is_ply},
    {"a STEP model", MESH, SIGNED("ISO-10303-21;")},

    {"compressed with xz", UNPACK,
     SIGNED("\xFD"
            "7zXZ\0")},
    {"compressed with bzip2", UNPACK, SIGNED("BZh"), is_bzip2},
    {"compressed with zstd", UNPACK, SIGNED("\x28\xB5\x2F\xFD")},
    {"a 7z archive", UNPACK, SIGNED("7z\xBC\xAF\x27\x1C")},
    {"a RAR archive", UNPACK, SIGNED("Rar!\x1A\7")},
    {"a tar archive", UNPACK, SIGNED("ustar\0"), .at = 257},
    {"a tar archive", UNPACK, SIGNED("ustar  \0"), .at = 257},
};

static bool matches(const struct foreign *foreign, struct bytes bytes)
{
    struct bytes sign = foreign->signature;
    return bytes.size >= foreign->at + sign.size &&
           (sign.size == 0 || memcmp(bytes.data + foreign->at, sign.data, sign.size) == 0) &&
           (!foreign->confirms || foreign->confirms(bytes));
}

bool foreign_check(struct bytes bytes, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++)
        if (matches(&foreign_formats[i], bytes))
            return error_set(err, ERR_UNKNOWN_FORMAT,
                             "the body is %s, which flatd does not read; %s",
                             foreign_formats[i].name, foreign_formats[i].cure);
    return true;
}
