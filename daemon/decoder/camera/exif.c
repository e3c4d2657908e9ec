/* The one EXIF tag that matters. libtiff will not open a directory that has no image. */
#include "daemon/decoder/camera/camera.h"

enum { HEAD_SIZE = 8, ENTRY_SIZE = 12, VALUE_AT = 8, TAG_ORIENTATION = 274 };

unsigned exif_orientation(struct bytes exif)
{
    if (exif.size < HEAD_SIZE)
        return 0;
    bool big = exif.data[0] == 'M';
    size_t at = (size_t)sample_at(exif.data + 4, SAMPLE_U32, big) + sizeof(uint16_t);
    if (at > exif.size)
        return 0;
    int entries = (int)sample_at(exif.data + at - sizeof(uint16_t), SAMPLE_U16, big);
    for (; entries > 0 && at + ENTRY_SIZE <= exif.size; entries--, at += ENTRY_SIZE)
        if (sample_at(exif.data + at, SAMPLE_U16, big) == TAG_ORIENTATION)
            return (unsigned)sample_at(exif.data + at + VALUE_AT, SAMPLE_U16, big);
    return 0;
}
