#include "client/flatctl/watch/examine.h"

#include "client/flatctl/stack.h"

#include <stdlib.h>

struct own_reader {
    struct reader reader;
    void *taken[READER_MOST_TAKES];
    size_t count;
};

static void *take(struct reader *reader, size_t size, struct error *err)
{
    struct own_reader *own = (struct own_reader *)reader;
    return own->taken[own->count++] = alloc_zeroed(size + 1, err);
}

static struct appearance examine_file(const struct journal *journal, struct bytes file,
                                      const struct input_options *options, bool is_frame)
{
    struct own_reader own = {.reader = {.room = SIZE_MAX / 2, .take = take}};
    struct appearance seen;
    if (!appearance_of(&own.reader, file, *options, is_frame, &seen, &(struct error){0}))
        seen = (struct appearance){LOOKS_CUT, .why = "memory ran out while it was examined"};
    while (own.count > 0)
        free(own.taken[--own.count]);
    return appearance_beside(seen, journal_usual_rows(journal, seen.columns));
}

struct appearance examine_content(const struct journal *journal, struct bytes content,
                                  const struct input_options *options)
{
    struct bytes frames[MOST_FRAMES];
    int count = stack_unbundle(content, frames);
    if (count == 0)
        return examine_file(journal, content, options, false);
    struct appearance worst = {.wholeness = LOOKS_WHOLE};
    for (int i = 0; i < count; i++) {
        struct appearance seen = examine_file(journal, frames[i], options, true);
        worst = seen.wholeness > worst.wholeness ? seen : worst;
    }
    return worst;
}
