/* The dashboard's files. */
#include "daemon/api/embedded.h"
#include "daemon/api/routes/handlers.h"
#include "proto/measurement/measure_form.h"
#include "proto/options/warnings.h"

#include <stdlib.h>

#define SCRIPT_TYPE "text/javascript; charset=utf-8"
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src "        \
    "'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                        \
    "require-trusted-types-for 'script'"

const struct embedded *embedded_find(const char *name)
{
    for (const struct embedded *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

static bool respond_with_file(struct request *request, const char *name, struct error *err)
{
    static const char *const types[][2] = {{".html", HTML_TYPE},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", SCRIPT_TYPE},
                                           {".svg", "image/svg+xml"}};
    const struct embedded *file = embedded_find(name);
    for (size_t i = 0; file && i < COUNT_OF(types); i++)
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0) {
            respond_header(request, "Content-Security-Policy", POLICY);
            respond_static(request, types[i][1], (struct bytes){file->data, file->size});
            return true;
        }
    return error_set(err, ERR_NOT_FOUND, "the dashboard has no file %.100s", name);
}

static json_t *options_described(const struct option_table *table)
{
    json_t *object = json_object();
    for (const struct option_def *row = table->rows; row < table->rows + table->count; row++)
        object = json_merge(
            object, json_pack("{s{ss? so so so sb}}", row->name, "default", row->fallback, "min",
                              json_finite(row->min), "max", json_finite(row->max), "keywords",
                              option_keywords_json(row), "shapes_map", row->step != NULL));
    return object;
}

/* What the pages would otherwise repeat from C. daemon/web/constants.d.ts has its types. */
static char *constants_module(void)
{
    /* clang-format off */
    char *module, *constants = json_finish(json_pack("{so so so so so so sf}",
        "measure", options_described(&measure_option_table),
        "form", measure_form_json(),
        "map", options_described(&map_option_table),
        "history", options_described(&history_option_table),
        "calibration", options_described(&calibration_option_table),
        "unacceptable", warning_set_json(~acceptable(~(warning_set)0)),
        "weak_gain", WEAK_GAIN));
    /* clang-format on */
    bool ok = constants && asprintf(&module, "export default %s", constants) >= 0;
    free(constants);
    return ok ? module : NULL;
}

bool get_dashboard(struct request *request, struct error *err)
{
    return respond_with_file(request, "index.html", err);
}

bool get_web_file(struct request *request, struct error *err)
{
    if (strcmp(request->name, "constants.js") != 0)
        return respond_with_file(request, request->name, err);
    respond_text(request, 200, SCRIPT_TYPE, constants_module());
    return true;
}
