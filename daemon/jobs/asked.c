#include "daemon/jobs/asked.h"

#include "daemon/base/ids.h"
#include "daemon/maps/corrections.h"
#include "proto/measurement/layers.h"

#include <string.h>

/* How a measurement is delivered and where its options came from, as opposed to what it measures.
 */
static const char *const not_inherited[] = {"key", "wait", "keep", "draft", "profile"};

static bool inherit(const struct entry *entry, struct settings *settings, struct error *err)
{
    bool ok = entry_settings(entry, settings, err);
    for (size_t i = 0; i < COUNT_OF(not_inherited); i++)
        settings_remove(settings, not_inherited[i]);
    return ok;
}

/* Leaves the checksum empty when there is no name. */
static bool look_up(struct loader *loader, enum resource_kind kind, const char *name,
                    char *checksum, struct error *err)
{
    struct resource resource = {kind, name, ""};
    if (*name && !resources_find(loader->archive->store, &resource, err))
        return error_set(err, err->code == ERR_NOT_FOUND ? ERR_BAD_OPTION : err->code, "%s",
                         err->message);
    memcpy(checksum, resource.checksum, CHECKSUM_SIZE);
    return true;
}

/* The name may as well be a slip for a built-in one. */
static bool look_up_basis(struct loader *loader, const char *name, char *checksum,
                          struct error *err)
{
    if (basis_is_built_in(name) || look_up(loader, RESOURCE_BASIS, name, checksum, err))
        return true;
    char values[MESSAGE_SIZE];
    option_describe_values(options_find(&measure_option_table, "basis"), values);
    return err->code == ERR_BAD_OPTION &&
           error_set(err, err->code, "%s; basis takes %s, which GET /v1/bases lists", err->message,
                     values);
}

static bool read_profile(struct loader *loader, const char *checksum, struct settings *profile,
                         struct error *err)
{
    struct buffer *text = resources_read(loader->archive->store, checksum, loader->pool, 0, err);
    bool ok = text && settings_add_text(profile, text->data, text->size, "the profile", err);
    buffer_release(text);
    return ok;
}

bool asked_describe(struct loader *loader, const struct settings *given, const struct entry *parent,
                    struct entry *entry, struct measure_options *options, struct error *err)
{
    struct provenance *provenance = &entry->provenance;
    struct settings settings = {0}, profile = {0};
    const char *name = settings_get(given, "profile");

    snprintf(provenance->parent, ID_SIZE, "%s", parent ? parent->id : "");
    memcpy(provenance->origin,
           parent && *parent->provenance.origin ? parent->provenance.origin : provenance->parent,
           ID_SIZE);
    bool ok = id_make(loader->archive->node, entry->id, err) &&
              (!parent || inherit(parent, &settings, err)) &&
              look_up(loader, RESOURCE_PROFILE, name ? name : "", provenance->profile, err) &&
              (!*provenance->profile || read_profile(loader, provenance->profile, &profile, err)) &&
              layers_add_profile(&settings, &profile, err) &&
              layers_add_request(&settings, given, err);
    /* Amounts of other modes could not be compared with the parent's. */
    if (parent && settings_get(&settings, "basis") && !settings_get(&profile, "basis") &&
        !settings_get(given, "basis"))
        memcpy(provenance->basis, parent->provenance.basis, CHECKSUM_SIZE);
    ok = ok && measure_options_parse(&settings, options, err) &&
         look_up(loader, RESOURCE_MASK, options->mask, provenance->mask, err) &&
         (*provenance->basis || look_up_basis(loader, options->basis, provenance->basis, err)) &&
         corrections_look_up(loader, options, provenance, err) &&
         ((entry->request = json_finish(settings_to_json(&settings))) || error_no_memory(err));
    settings_clear(&settings);
    settings_clear(&profile);
    if (ok) {
        memcpy(entry->labels, options->labels, sizeof entry->labels);
        entry->draft = options->draft;
        memcpy(entry->key, options->key, sizeof entry->key);
    }
    return ok;
}

/* NULL when memory runs out. */
static json_t *what_it_measures(const struct entry *entry)
{
    struct measure_options options;
    struct error ignored;
    if (!entry_options_as_given(entry, &options, &ignored))
        return NULL;
    struct input_options *input = &options.input; /* either reads one frame alike */
    input->unit = input->unit == OPTION_UNSET ? input->default_unit : input->unit;
    input->default_unit = OPTION_UNSET;
    json_t *object = options_to_json(&measure_option_table, &options);
    for (size_t i = 0; i < COUNT_OF(not_inherited); i++)
        json_object_del(object, not_inherited[i]);
    return object;
}

bool asked_check_same(const struct entry *first, const struct entry *again, struct error *err)
{
    json_t *before = what_it_measures(first), *now = what_it_measures(again);
    bool same_frame = strcmp(first->checksum, again->checksum) == 0;
    bool ok =
        !before || !now
            ? error_no_memory(err)
            : (same_frame && json_equal(before, now)) ||
                  error_set(
                      err, ERR_KEY_REUSED,
                      "the key \"%.80s\" was used for %s, with %s; give each measurement a new key",
                      first->key, first->id, same_frame ? "other options" : "another frame");
    json_decref(before);
    json_decref(now);
    return ok;
}

bool asked_check_kept(const struct entry *first, enum keep wanted, bool *pin, struct error *err)
{
    struct measure_options options;
    if (!entry_options_as_given(first, &options, err))
        return false;
    *pin = (wanted == KEEP_FRAME && options.keep == KEEP_AUTO) ||
           (wanted == KEEP_AUTO && first->body && first->seq == 0);
    bool is_job = !first->body, has_frame = is_job ? options.keep == KEEP_FRAME : first->frame_kept;
    return *pin || wanted == KEEP_NONE ||
           (wanted == KEEP_FRAME ? has_frame : is_job || first->seq > 0) ||
           error_set(err, ERR_KEY_REUSED,
                     "the key \"%.80s\" was used for %s, of which less is kept; POST to its /keep, "
                     "or use a new key",
                     first->key, first->id);
}
