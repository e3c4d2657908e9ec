#include "daemon/store/resources.h"

#include "daemon/base/digest.h"
#include "daemon/store/entries.h"
#include "proto/options/timestamp.h"

#include <stdlib.h>
#include <string.h>

#define CHECKSUM_OF_NAME "SELECT checksum FROM resources WHERE kind = ? AND name = ?"
#define UNNEEDED                                                                                   \
    "SELECT checksum FROM released AS old WHERE time_ms < ?1"                                      \
    " AND NOT EXISTS (SELECT 1 FROM resources WHERE checksum = old.checksum)"                      \
    " AND NOT EXISTS (" NEEDS("old.checksum") ")"

const struct resource_info resource_kinds[] = {
    [RESOURCE_PROFILE] = {"profile", "profiles", JSON_TYPE},
    [RESOURCE_MASK] = {"mask", "masks", BYTES_TYPE},
    [RESOURCE_BASIS] = {"basis", "bases", NPY_TYPE},
};

struct edit {
    struct resource *resource;
    struct preconditions preconditions;
    struct bytes content; /* of a put */
};

static bool check_preconditions(sqlite3 *db, const struct edit *edit, struct error *err)
{
    const struct resource *resource = edit->resource;
    char *checksum = NULL;
    bool ok = sql_run(db, rows_into_text(&checksum), err, CHECKSUM_OF_NAME, "ss",
                      resource_kinds[resource->kind].one, resource->name) &&
              preconditions_check(edit->preconditions, resource->name, checksum, err);
    free(checksum);
    return ok;
}

static bool unname(sqlite3 *db, void *context, struct error *err)
{
    const struct edit *edit = context;
    const struct resource *resource = edit->resource;
    return check_preconditions(db, edit, err) &&
           sql_run(db, NO_ROWS, err,
                   "REPLACE INTO released SELECT checksum, ? FROM resources WHERE kind = ? AND "
                   "name = ?",
                   "iss", timestamp_now(), resource_kinds[resource->kind].one, resource->name) &&
           sql_run(db, NO_ROWS, err, "DELETE FROM resources WHERE kind = ? AND name = ?", "ss",
                   resource_kinds[resource->kind].one, resource->name);
}

static bool put(sqlite3 *db, void *context, struct error *err)
{
    const struct edit *edit = context;
    struct resource *resource = edit->resource;
    long long count = 0;
    if (!unname(db, context, err) ||
        !sql_run(db, rows_into_number(&count), err, "SELECT count(*) FROM resources WHERE kind = ?",
                 "s", resource_kinds[resource->kind].one))
        return false;
    if (count >= RESOURCES_PER_KIND)
        return error_set(err, ERR_TOO_LARGE, "there are %lld %s, which is the limit; delete some",
                         count, resource_kinds[resource->kind].many);
    return sql_run(db, NO_ROWS, err, "INSERT OR IGNORE INTO contents VALUES (?, ?)", "sb",
                   resource->checksum, edit->content) &&
           sql_run(db, NO_ROWS, err, "INSERT INTO resources VALUES (?, ?, ?)", "sss",
                   resource_kinds[resource->kind].one, resource->name, resource->checksum);
}

bool resources_put(struct store *store, struct resource *resource, struct bytes content,
                   struct preconditions preconditions, struct error *err)
{
    struct edit edit = {resource, preconditions, content};
    return digest_text(content, resource->checksum, err) &&
           store_write(store, (struct change){put, NULL, &edit}, err);
}

bool resources_find(struct store *store, struct resource *resource, struct error *err)
{
    char *checksum = NULL;
    bool ok = store_read(store, rows_into_text(&checksum), err, CHECKSUM_OF_NAME, "ss",
                         resource_kinds[resource->kind].one, resource->name) &&
              (checksum ||
               error_set(err, ERR_NOT_FOUND,
                         "this node has no %s \"%.70s\"; PUT it at /v1/%s, or use flatctl copy",
                         resource_kinds[resource->kind].one, resource->name,
                         resource_kinds[resource->kind].many));
    if (ok)
        snprintf(resource->checksum, CHECKSUM_SIZE, "%s", checksum);
    free(checksum);
    return ok;
}

bool resources_delete(struct store *store, struct resource *resource,
                      struct preconditions preconditions, struct error *err)
{
    struct edit edit = {resource, .preconditions = preconditions};
    return resources_find(store, resource, err) &&
           store_write_on_reserve(store, (struct change){unname, NULL, &edit}, err);
}

struct content_read {
    struct pool *pool;
    size_t beside;
    struct buffer *buffer;
};

static bool take_content(sqlite3_stmt *row, void *context, struct error *err)
{
    struct content_read *content_read = context;
    const void *content = sqlite3_column_blob(row, 0);
    if (!content)
        return error_no_memory(err);
    content_read->buffer = pool_take_beside(content_read->pool, sqlite3_column_bytes(row, 0),
                                            content_read->beside, err);
    if (content_read->buffer)
        memcpy(content_read->buffer->data, content, content_read->buffer->size);
    return content_read->buffer != NULL;
}

struct buffer *resources_read(struct store *store, const char *checksum, struct pool *pool,
                              size_t beside, struct error *err)
{
    struct content_read content_read = {pool, beside, NULL};
    if (store_read(store, (struct rows){take_content, &content_read}, err,
                   "SELECT content FROM contents WHERE checksum = ?", "s", checksum) &&
        !content_read.buffer)
        error_set(err, ERR_FRAME_GONE,
                  "the mask or basis that this measurement used has since been deleted");
    return content_read.buffer;
}

static bool take_name(sqlite3_stmt *row, void *context, struct error *err)
{
    json_t **list = context;
    *list = json_append(*list, json_pack("{ss ss}", "name", sqlite3_column_text(row, 0), "sha256",
                                         sqlite3_column_text(row, 1)));
    return *list || error_no_memory(err);
}

json_t *resources_list(struct store *store, enum resource_kind kind, struct error *err)
{
    json_t *list = json_array();
    if ((list || error_no_memory(err)) &&
        store_read(store, (struct rows){take_name, &list}, err,
                   "SELECT name, checksum FROM resources WHERE kind = ? ORDER BY name", "s",
                   resource_kinds[kind].one))
        return list;
    json_decref(list);
    return NULL;
}

static bool collect(sqlite3 *db, void *context, struct error *err)
{
    long long before_ms = *(long long *)context;
    return sql_run(db, NO_ROWS, err, "DELETE FROM contents WHERE checksum IN (" UNNEEDED ")", "i",
                   before_ms) &&
           sql_run(db, NO_ROWS, err, "DELETE FROM released WHERE checksum IN (" UNNEEDED ")", "i",
                   before_ms);
}

bool resources_collect(struct store *store, long long before_ms, struct error *err)
{
    long long any = 0;
    return store_read(store, rows_into_number(&any), err, "SELECT EXISTS (" UNNEEDED ")", "i",
                      before_ms) &&
           (!any || store_write_on_reserve(store, (struct change){collect, NULL, &before_ms}, err));
}
