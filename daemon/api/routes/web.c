/* The dashboard's files. */
#include "daemon/api/embedded.h"
#include "daemon/api/routes/handlers.h"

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
                                           {".js", "text/javascript; charset=utf-8"},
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

bool get_dashboard(struct request *request, struct error *err)
{
    return respond_with_file(request, "index.html", err);
}

bool get_web_file(struct request *request, struct error *err)
{
    return respond_with_file(request, request->name, err);
}
