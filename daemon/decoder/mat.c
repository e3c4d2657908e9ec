#include "daemon/decoder/mat.h"

#include <errno.h>

static const struct class_info {
    enum matio_classes class;
    enum matio_types stored;
    enum sample_type type;
} classes[] = {{MAT_C_DOUBLE, MAT_T_DOUBLE, SAMPLE_F64}, {MAT_C_SINGLE, MAT_T_SINGLE, SAMPLE_F32},
               {MAT_C_INT8, MAT_T_INT8, SAMPLE_I8},      {MAT_C_UINT8, MAT_T_UINT8, SAMPLE_U8},
               {MAT_C_INT16, MAT_T_INT16, SAMPLE_I16},   {MAT_C_UINT16, MAT_T_UINT16, SAMPLE_U16},
               {MAT_C_INT32, MAT_T_INT32, SAMPLE_I32},   {MAT_C_UINT32, MAT_T_UINT32, SAMPLE_U32},
               {MAT_C_INT64, MAT_T_INT64, SAMPLE_I64},   {MAT_C_UINT64, MAT_T_UINT64, SAMPLE_U64}};

static struct mat_file file;
static struct arrays arrays;

/* Some of matio's failures show only in its log. */
static bool logged_error;

static void on_log(int level, char *message) /* NOLINT(readability-non-const-parameter) */
{
    (void)message;
    logged_error |= level == MATIO_LOG_LEVEL_ERROR || level == MATIO_LOG_LEVEL_CRITICAL;
}

/*
 * A variable's values come last in it, and the stream is at its end. They can be used where they
 * lie, unless they are stored in a narrower type.
 */
static bool find_in_place(const struct class_info *class, struct array *array)
{
    const uint32_t tag[] = {class->stored, (uint32_t)samples_size(&array->samples)};
    long at = ftell(file.stream) - (long)round_up(tag[1], sizeof tag);
    if (at < (long)sizeof tag || memcmp(file.plain.data + at - sizeof tag, tag, sizeof tag) != 0)
        return false;
    array->data = file.plain.data + at;
    return true;
}

static const struct class_info *numeric_class(const matvar_t *variable)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].class == variable->class_type)
            return &classes[i];
    return NULL;
}

static const char *flaw_of(const matvar_t *variable)
{
    return variable->class_type == MAT_C_SPARSE ? "sparse"
           : !numeric_class(variable)           ? "not of numbers"
           : variable->isComplex                ? "complex"
           : variable->isLogical                ? arrays_flaw_of_logical(&arrays)
                                                : NULL;
}

static bool add_array(matvar_t *variable, const char *name, bool outermost, struct error *err)
{
    if (variable->class_type == MAT_C_CHAR) {
        arrays_pass_over(&arrays, name);
        return true;
    }
    const struct class_info *class = numeric_class(variable);
    struct array *added,
        array = {.flaw = flaw_of(variable),
                 .samples = {class ? class->type : SAMPLE_F64, .by_columns = true}};
    if (!arrays_add(&arrays, name, array, variable->dims ? variable->rank : 0, variable->dims,
                    &added, err))
        return false;
    if (!added || (outermost && class && find_in_place(class, added)))
        return true;
    bool read = Mat_VarReadDataAll(file.mat, variable) == 0 && !logged_error &&
                variable->nbytes == samples_size(&added->samples);
    added->data = variable->data;
    return (read && added->data) || upload_refuse(arrays.upload, added->name, err);
}

/* Names each part as MATLAB would: a.b, a(2).b or a{2}. */
static bool add_variable(matvar_t *variable, const char *name, bool outermost, struct error *err)
{
    bool is_cell = variable->class_type == MAT_C_CELL;
    if (!is_cell && variable->class_type != MAT_C_STRUCT)
        return add_array(variable, name, outermost, err);
    matvar_t **parts = (matvar_t **)variable->data;
    char *const *fields = Mat_VarGetStructFieldnames(variable);
    size_t count = parts ? variable->nbytes / sizeof(void *) : 0,
           each = Mat_VarGetNumberOfFields(variable);
    for (size_t i = 0; i < count && (is_cell || (fields && each)); i++) {
        char inner[ARRAY_NAME_SIZE];
        bool named = is_cell        ? array_name(inner, err, "%s{%zu}", name, i + 1)
                     : count > each ? array_name(inner, err, "%s(%zu).%s", name, i / each + 1,
                                                 fields[i % each])
                                    : array_name(inner, err, "%s.%s", name, fields[i]);
        if (!named || (parts[i] && !add_variable(parts[i], inner, false, err)))
            return false;
    }
    return true;
}

static bool list_variables(const struct decoder_input *upload, struct error *err)
{
    Mat_LogInitFunc("flatd", on_log);
    if (!mat_open(upload, &file, err))
        return false;
    /* One with no name holds the insides of the file's objects. */
    for (matvar_t *variable;
         errno = 0, !logged_error && (variable = Mat_VarReadNextInfo(file.mat));)
        if (variable->name && *variable->name && !add_variable(variable, variable->name, true, err))
            return false;
    return (!logged_error && ftell(file.stream) == (long)file.plain.size) ||
           upload_refuse(upload, "one of its variables", err);
}

bool mat_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    enum { VERSION_AT = 124 };
    const uint8_t *version = upload->file.data + VERSION_AT;
    bool is_hdf5 = sample_at(version, SAMPLE_U16, version[2] == 'M') == MAT_FT_MAT73;
    arrays.upload = upload;
    return (is_hdf5 ? mat73_list(&arrays, err) : list_variables(upload, err)) &&
           arrays_choose(&arrays, header, err);
}
