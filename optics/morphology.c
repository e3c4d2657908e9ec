#include "optics/morphology.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t word_or_clear(const struct bitmask *mask, int row, int word)
{
    return (unsigned)row < (unsigned)mask->height && (unsigned)word < (unsigned)mask->stride
               ? bitmask_row(mask, row)[word]
               : 0;
}

/* The 64 pixels that begin `shift` columns to the right of a word's first. */
static uint64_t shifted_word(const struct bitmask *mask, int row, int word, int shift)
{
    int bits = shift & 63;
    word += (shift - bits) / 64;
    uint64_t low = word_or_clear(mask, row, word);
    return bits ? low >> bits | word_or_clear(mask, row, word + 1) << (64 - bits) : low;
}

static bool spread(struct bitmask *mask, int passes, bool grow)
{
    if (passes == 0)
        return true;
    struct bitmask *before = bitmask_new(mask->width, mask->height);
    if (!before)
        return false;
    /* After n passes each pixel stands for a diamond of radius n. Five such diamonds, up to n
     * apart, cover a larger one, so one step can do the work of n more passes. */
    for (int done = 0, reach; done < passes; done += reach) {
        reach = min_int(max_int(done, 1), passes - done);
        memcpy(before->words, mask->words, bitmask_bytes(mask));
        for (int row = 0; row < mask->height; row++)
            for (int i = 0; i < mask->stride; i++) {
                uint64_t left = shifted_word(before, row, i, -reach),
                         right = shifted_word(before, row, i, reach),
                         above = word_or_clear(before, row - reach, i),
                         below = word_or_clear(before, row + reach, i),
                         *word = bitmask_row(mask, row) + i;
                *word = grow ? *word | left | right | above | below
                             : *word & left & right & above & below;
            }
    }
    free(before);
    return true;
}

bool bitmask_trim(struct bitmask *mask, int passes)
{
    return spread(mask, passes, false);
}

/* On a copy with room to grow. */
static bool grow_then_trim(struct bitmask *mask, int grown, int trimmed)
{
    if (grown == 0)
        return true;
    int margin = (int)round_up(grown, 64);
    struct bitmask *wide = bitmask_new(mask->stride * 64 + 2 * margin, mask->height + 2 * grown);
    if (!wide)
        return false;
    size_t row_bytes = mask->stride * sizeof *mask->words;
    for (int row = 0; row < mask->height; row++)
        memcpy(bitmask_row(wide, row + grown) + margin / 64, bitmask_row(mask, row), row_bytes);
    bool ok = spread(wide, grown, true) && spread(wide, trimmed, false);
    for (int row = 0; ok && row < mask->height; row++) {
        memcpy(bitmask_row(mask, row), bitmask_row(wide, row + grown) + margin / 64, row_bytes);
        bitmask_fill(mask, row, (struct span){mask->width, mask->stride * 64 - 1}, false);
    }
    free(wide);
    return ok;
}

bool bitmask_dilate(struct bitmask *mask, int passes)
{
    return grow_then_trim(mask, passes, 0);
}

bool bitmask_close(struct bitmask *mask, int passes)
{
    return grow_then_trim(mask, passes, passes);
}

/* Joins each pixel with the one so far right and down. It reads ahead of its writes. */
static void join_with(struct bitmask *mask, int columns, int rows, bool grow)
{
    bool forward = columns + rows > 0;
    for (int i = 0; i < mask->height; i++) {
        int row = forward ? i : mask->height - 1 - i;
        uint64_t *words = bitmask_row(mask, row);
        for (int j = 0; j < mask->stride; j++) {
            int word = forward ? j : mask->stride - 1 - j;
            uint64_t other = shifted_word(mask, row + rows, word, columns);
            words[word] = grow ? words[word] | other : words[word] & other;
        }
    }
}

/* The line that each pixel stands for doubles at each step: forward first, then back. */
static void join_lines(struct bitmask *mask, int length, bool across, bool grow)
{
    int forward = length / 2 + 1;
    for (int done = 1, step; done < length; done += abs(step)) {
        step = done < forward ? min_int(done, forward - done) : done - length;
        int shift = grow ? -step : step;
        join_with(mask, across ? shift : 0, across ? 0 : shift, grow);
    }
}

void bitmask_keep_centres(struct bitmask *mask, int width, int height)
{
    join_lines(mask, width, true, false);
    join_lines(mask, height, false, false);
}

void bitmask_cover_boxes(struct bitmask *centres, int width, int height)
{
    join_lines(centres, width, true, true);
    join_lines(centres, height, false, true);
}

int bitmask_largest_square(const struct bitmask *mask, double aspect, int most)
{
    struct bitmask *trial = bitmask_copy(mask);
    if (!trial)
        return -1;
    int fits = 0;
    for (int too_large = most + 1; too_large - fits > 1;) {
        int side = (fits + too_large) / 2;
        memcpy(trial->words, mask->words, bitmask_bytes(mask));
        bitmask_keep_centres(trial, side, (int)ceil(side / aspect));
        *(bitmask_count(trial) > 0 ? &fits : &too_large) = side;
    }
    free(trial);
    return fits;
}
