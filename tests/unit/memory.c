/* The two budgets: the warm cache and the frame pool. */
#include "tests/unit/check.h"

#include "daemon/base/pool.h"
#include "optics/base/cache.h"

struct item {
    struct cache_entry entry;
    bool destroyed;
};

static bool is_itself(const void *entry, const void *key)
{
    return entry == key;
}

static void mark_destroyed(void *entry)
{
    ((struct item *)entry)->destroyed = true;
}

static const struct cache_kind kind = {is_itself, mark_destroyed};

static void add(struct cache *cache, struct item *item, size_t bytes)
{
    *item = (struct item){.entry = {.kind = &kind, .hash = 7, .bytes = bytes}};
    cache_add(cache, item);
}

static void the_cache_drops_the_least_recent_but_not_under_a_user(void **state)
{
    (void)state;
    struct cache *cache = cache_new(100);
    struct item old, used, third, huge;
    add(cache, &old, 40);
    add(cache, &used, 40);
    cache_release(&old);
    assert_ptr_equal(cache_find(cache, &kind, 7, &old.entry), &old.entry);
    cache_release(&old);

    add(cache, &third, 40);
    cache_release(&third);
    assert_null(cache_find(cache, &kind, 7, &used.entry));
    assert_false(used.destroyed || old.destroyed);
    cache_release(&used);
    assert_true(used.destroyed);

    add(cache, &huge, 101);
    cache_release(&huge);
    assert_true(huge.destroyed);
    assert_int_equal(cache_stats(cache).bytes, 80);
    cache_free(cache);
    assert_true(old.destroyed && third.destroyed);
}

static bool release_spare(void *context, size_t short_bytes)
{
    struct buffer **spare = context;
    bool had = *spare != NULL;
    assert_true(!had || short_bytes == 4 * MIB);
    buffer_release(*spare);
    *spare = NULL;
    return had;
}

static void the_pool_reuses_reclaims_and_refuses(void **state)
{
    (void)state;
    struct backend backend = {0};
    struct buffer *spare = NULL;
    struct error err;
    struct pool *pool = pool_new(8 * MIB, &backend, release_spare, &spare);
    struct buffer *first = pool_take(pool, 3 * MIB, &err);
    first->data[0] = 42;
    buffer_release(first);
    first = pool_take(pool, 3 * MIB - 1000, &err);
    assert_int_equal(first->data[0], 42);

    spare = pool_take(pool, 4 * MIB, &err);
    struct buffer *second = pool_take(pool, 5 * MIB, &err);
    assert_non_null(second);
    assert_null(spare);
    assert_int_equal(pool_stats(pool).used_bytes, 8 * MIB);
    assert_int_equal(pool_stats(pool).idle_bytes, 0);

    assert_null(pool_take(pool, 1, &err));
    assert_int_equal(err.code, ERR_BUSY);
    assert_null(pool_take(pool, SIZE_MAX, &err));
    assert_int_equal(err.code, ERR_TOO_LARGE);
    buffer_release(first);
    buffer_release(second);
    assert_int_equal(pool_stats(pool).used_bytes, 0);
    pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_drops_the_least_recent_but_not_under_a_user),
        cmocka_unit_test(the_pool_reuses_reclaims_and_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
