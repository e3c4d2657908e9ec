/* A .npy file among a stack's files. One that comes alone is read by the daemon itself. */
#include "daemon/decoder/camera/camera.h"

bool npy_frames(struct frames *frames, struct error *err)
{
    struct header array = header_blank(format_npy.name);
    if (!format_npy.read(&(struct reader){.options = frames->upload->options}, frames->upload->file,
                         &array, err))
        return false;
    if (array.frames > 1)
        return error_set(
            err, ERR_BAD_SHAPE,
            "it holds %d frames; send one file that holds them all, or one frame in each",
            array.frames);
    struct shot shot = {.samples = array.samples, .data = array.data};
    ptrdiff_t size = (ptrdiff_t)sample_types[shot.samples.type].size;
    shot.column_step = array.samples.by_columns ? size * shot.samples.height : size;
    shot.row_step = array.samples.by_columns ? size : size * shot.samples.width;
    shot.samples.by_columns = false;
    return frames_add(frames, &shot, err);
}
