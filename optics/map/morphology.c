#include "optics/map/morphology.h"

#include "optics/map/frame.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_ROW_WORDS = FRAME_MAX_SIDE / 64 };

/* Joins each pixel with the four that lie so far from it. The copy has clear words to each side,
 * and a clear last row. */
VECTORISED static void join_diamond(struct bitmask *mask, const struct bitmask *copy, int margin,
                                    int reach, bool grow)
{
    int words = reach / 64, bits = reach % 64, height = mask->height;
    for (int row = 0; row < height; row++) {
        const uint64_t *own = bitmask_row(copy, row) + margin,
                       *above = bitmask_row(copy, row >= reach ? row - reach : height) + margin,
                       *below = bitmask_row(copy, min_int(row + reach, height)) + margin;
        uint64_t *joined = bitmask_row(mask, row);
        INDEPENDENT
        for (int i = 0, stride = mask->stride; i < stride; i++) {
            uint64_t left = own[i - words] << bits | own[i - words - 1] >> 1 >> (63 - bits),
                     right = own[i + words] >> bits | own[i + words + 1] << 1 << (63 - bits);
            joined[i] = grow ? own[i] | left | right | above[i] | below[i]
                             : own[i] & left & right & above[i] & below[i];
        }
    }
}

static bool grow_or_trim(struct bitmask *mask, int passes, bool grow)
{
    if (passes == 0)
        return true;
    int margin = passes / 128 + 1; /* no step reaches past half of them */
    struct bitmask *copy = bitmask_new(64 * (mask->stride + 2 * margin), mask->height + 1);
    if (!copy)
        return false;
    /* After n passes each pixel stands for a diamond of radius n. Five such diamonds, up to n
     * apart, cover a larger one, so one step can do the work of n more passes. */
    for (int done = 0, reach; done < passes; done += reach) {
        reach = min_int(max_int(done, 1), passes - done);
        for (int row = 0; row < mask->height; row++)
            memcpy(bitmask_row(copy, row) + margin, bitmask_row(mask, row),
                   mask->stride * sizeof *mask->words);
        join_diamond(mask, copy, margin, reach, grow);
    }
    free(copy);
    return true;
}

bool bitmask_trim(struct bitmask *mask, int passes)
{
    return grow_or_trim(mask, passes, false);
}

/* Works on a copy with a margin, as a long step may pass through pixels beyond the frame. */
bool bitmask_dilate(struct bitmask *mask, int passes)
{
    if (passes == 0)
        return true;
    int margin = (int)round_up(passes, 64);
    struct bitmask *wide = bitmask_moved(mask, (struct shift){margin, passes},
                                         mask->width + 2 * margin, mask->height + 2 * passes);
    bool ok = wide && grow_or_trim(wide, passes, true);
    if (ok)
        bitmask_move(wide, (struct shift){-margin, -passes}, mask);
    free(wide);
    return ok;
}

/* Moves each end of each run outward by so many columns, or inward if they are negative. */
static void move_ends(struct bitmask *mask, int left, int right)
{
    uint64_t words[LONGEST_ROW_WORDS];
    struct bitmask before = {mask->width, 1, mask->stride, .words = words};
    size_t bytes = bitmask_bytes(&before);
    for (int row = 0; row < mask->height; row++) {
        memcpy(words, bitmask_row(mask, row), bytes);
        memset(bitmask_row(mask, row), 0, bytes);
        int done = 0;
        for (struct span run = bitmask_next_run(&before, 0, 0); run.first <= run.last;
             run = bitmask_next_run(&before, 0, run.last + 1)) {
            struct span moved = {max_int(run.first - left, done),
                                 min_int(run.last + right, mask->width - 1)};
            bitmask_fill(mask, row, moved, true);
            done = max_int(done, moved.last + 1);
        }
    }
}

/* Joins each row with the one so far down. It reads ahead of its writes. */
VECTORISED static void join_rows(struct bitmask *mask, int rows, bool grow)
{
    for (int i = 0, stride = mask->stride; i < mask->height; i++) {
        int row = rows > 0 ? i : mask->height - 1 - i;
        uint64_t *words = bitmask_row(mask, row);
        if ((unsigned)(row + rows) >= (unsigned)mask->height) {
            memset(words, 0, grow ? 0 : sizeof *words * stride);
            continue;
        }
        const uint64_t *other = bitmask_row(mask, row + rows);
        for (int j = 0; j < stride; j++)
            words[j] = grow ? words[j] | other[j] : words[j] & other[j];
    }
}

/* Joins each row with all those as far as this one down. The stretch that it stands for doubles at
 * each step. */
static void join_stretch(struct bitmask *mask, int reach, bool grow)
{
    for (int done = 1, step; done <= abs(reach); done += step) {
        step = min_int(done, abs(reach) + 1 - done);
        join_rows(mask, reach < 0 ? -step : step, grow);
    }
}

void bitmask_keep_centres(struct bitmask *mask, int width, int height)
{
    move_ends(mask, -((width - 1) / 2), -(width / 2));
    join_stretch(mask, height / 2, false);
    join_stretch(mask, -((height - 1) / 2), false);
}

void bitmask_cover_boxes(struct bitmask *centres, int width, int height)
{
    move_ends(centres, (width - 1) / 2, width / 2);
    join_stretch(centres, -(height / 2), true);
    join_stretch(centres, (height - 1) / 2, true);
}

int bitmask_largest_square(const struct bitmask *mask, double aspect, int most)
{
    struct bitmask *centres = bitmask_copy(mask);
    if (!centres)
        return -1;
    int fits = 0;
    for (int too_large = most + 1; too_large - fits > 1;) {
        int side = (fits + too_large) / 2;
        memcpy(centres->words, mask->words, bitmask_bytes(mask));
        bitmask_keep_centres(centres, side, (int)ceil(side / aspect));
        *(bitmask_count(centres) > 0 ? &fits : &too_large) = side;
    }
    free(centres);
    return fits;
}

/* For each of 64 pixels, the two bits of a count up to three. */
struct tally {
    uint64_t ones, twos;
};

static struct tally tally_of(uint64_t a, uint64_t b, uint64_t c)
{
    return (struct tally){a ^ b ^ c, (a & b) | (c & (a ^ b))};
}

static struct tally tally_across(const uint64_t *at)
{
    return tally_of(at[0] << 1 | at[-1] >> 63, at[0], at[0] >> 1 | at[1] << 63);
}

static uint64_t vote_of(const uint64_t *ones_down, const uint64_t *twos_down, enum vote needed)
{
    struct tally ones = tally_across(ones_down), twos = tally_across(twos_down);
    uint64_t two = ones.twos ^ twos.ones, four = ones.twos & twos.ones,
             all = four & twos.twos & ones.ones,
             most = (four & twos.twos) | ((four | twos.twos) & (two | ones.ones)),
             any = ones.ones | ones.twos | twos.ones | twos.twos;
    return all | (most & -(uint64_t)(needed <= VOTE_MOST)) |
           (any & -(uint64_t)(needed == VOTE_ANY));
}

/* Tallies down each column, and then across. A processor stalls on words that straddle two which it
 * has just written, so the first is done for several rows before the second. */
VECTORISED void bitmask_vote(struct bitmask *mask, enum vote needed)
{
    enum { ROWS = 8, MARGIN = 8 };
    static const uint64_t beyond[LONGEST_ROW_WORDS];
    uint64_t above[LONGEST_ROW_WORDS] = {0},
             down[2][ROWS * (MARGIN + LONGEST_ROW_WORDS) + MARGIN] = {0};
    const int stride = mask->stride, apart = MARGIN + stride;
    for (int top = 0; top < mask->height; top += ROWS) {
        int end = min_int(top + ROWS, mask->height);
        for (int row = top, at = MARGIN; row < end; row++, at += apart) {
            const uint64_t *words = bitmask_row(mask, row),
                           *below = row + 1 < mask->height ? words + stride : beyond;
            for (int i = 0; i < stride; i++) {
                struct tally column = tally_of(above[i], words[i], below[i]);
                down[0][at + i] = column.ones, down[1][at + i] = column.twos;
                above[i] = words[i];
            }
        }
        for (int row = top, at = MARGIN; row < end; row++, at += apart) {
            uint64_t *words = bitmask_row(mask, row);
            INDEPENDENT
            for (int i = 0; i < stride; i++)
                words[i] = vote_of(down[0] + at + i, down[1] + at + i, needed);
            if (needed == VOTE_ANY && mask->width < 64 * stride)
                bitmask_fill(mask, row, (struct span){mask->width, 64 * stride - 1}, false);
        }
    }
}
