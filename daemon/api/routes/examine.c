/* The route by which a client with no readers of its own learns whether a file is finished. */
#include "daemon/api/routes/handlers.h"

#include "daemon/jobs/asked.h"
#include "daemon/maps/unpack.h"
#include "proto/formats/bundle.h"
#include "proto/formats/lone_frame.h"
#include "proto/formats/wholeness.h"

static json_t *looks_json(struct appearance seen, int usual_rows)
{
    static const char *const names[] = {
        [LOOKS_WHOLE] = "whole", [LOOKS_UNSURE] = "unsure", [LOOKS_CUT] = "cut"};
    seen = appearance_beside(seen, usual_rows);
    return json_pack("{ss ss*}", "looks", names[seen.wholeness], "why",
                     seen.wholeness == LOOKS_WHOLE ? NULL : seen.why);
}

/* Only the client knows its earlier tables, so it gets the answer for each case. */
static json_t *appearance_json(struct appearance seen)
{
    return json_pack("{si si so so so}", "columns", seen.columns, "rows", seen.rows, "if_longest",
                     looks_json(seen, 0), "if_usual", looks_json(seen, seen.rows), "if_shorter",
                     looks_json(seen, seen.rows + 1));
}

/* NULL on failure. */
static json_t *examine_files(struct loader *loader, struct bytes body,
                             const struct input_options *options, struct error *err)
{
    struct bytes files[MOST_FRAMES];
    int count = MOST_FRAMES;
    bool is_stack = bundle_open(STACK_SIGNATURE, body, files, &count, err);
    json_t *list = json_array();
    for (int i = 0; i < (is_stack ? count : 1); i++) {
        struct pool_reader own = pool_reader_open(loader, body);
        struct appearance seen;
        bool ok =
            appearance_of(&own.reader, is_stack ? files[i] : body, *options, is_stack, &seen, err);
        pool_reader_close(&own, NULL);
        if (!ok) {
            json_decref(list);
            return NULL;
        }
        list = json_append(list, appearance_json(seen));
    }
    if (!list)
        error_no_memory(err);
    return list;
}

bool post_examine(struct request *request, struct error *err)
{
    struct loader *loader = &request->service->loader;
    struct measure_options *options = &request->options.measure;
    struct bytes body = buffer_bytes(request->body);
    struct entry entry = {0};
    if (body.size == 0)
        return error_set(err, ERR_EMPTY_BODY, "the body is empty; send the file to examine");
    bool ok = asked_describe(loader, &request->query, NULL, &entry, options, err);
    entry_clear(&entry);
    json_t *files = ok ? examine_files(loader, body, &options->input, err) : NULL;
    return files && respond_object(request, json_pack("{sb so}", "lone_frame", is_lone_frame(body),
                                                      "files", files));
}
