#include "client/flatctl/set_list.h"

#include "client/flatctl/list_text.h"

#include <string.h>

enum { FILE_FIELD, REFERENCE_FIELD, TEST_FIELD, ANGLE_FIELD, FIELDS };

static const char *const headings[] = {"file", "reference", "test", "angle_deg"};

static bool is_heading(char *const fields[FIELDS])
{
    for (int i = 0; i < ANGLE_FIELD; i++)
        if (!names_equal(fields[i], headings[i]))
            return false;
    return strncasecmp(fields[ANGLE_FIELD], "angle", 5) == 0;
}

static int find_setup(const struct set_list *list, char *const fields[FIELDS], double angle_deg)
{
    int i = 0;
    for (const struct setup *setup = list->set.setups; i < list->set.maps; i++, setup++)
        if (setup->reference == flat_names_find(&list->flat_names, fields[REFERENCE_FIELD]) &&
            setup->test == flat_names_find(&list->flat_names, fields[TEST_FIELD]) &&
            setup->pose.angle_deg == angle_deg)
            break;
    return i;
}

static bool add_line(struct set_list *list, char *line, struct error *err)
{
    char *fields[FIELDS];
    double angle_deg;
    if (!list_split(line, fields, FIELDS))
        return error_set(err, ERR_BAD_REQUEST,
                         "write FILE REFERENCE TEST ANGLE, as in m4.dat A B 132");
    if (list->count == 0 && is_heading(fields))
        return true;
    if (!list_number(fields[ANGLE_FIELD], &angle_deg))
        return error_set(err, ERR_BAD_REQUEST,
                         "\"%.40s\" is not an angle in degrees; the columns are file, reference, "
                         "test and angle, in that order",
                         fields[ANGLE_FIELD]);
    if (list->count == LIST_MAX_FILES)
        return error_set(err, ERR_TOO_LARGE, "a list may have up to %d files", LIST_MAX_FILES);
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->files[i].file, fields[FILE_FIELD]) == 0)
            return error_set(err, ERR_BAD_REQUEST, "%.200s is listed twice", fields[FILE_FIELD]);
    int setup = find_setup(list, fields, angle_deg);
    list->files[list->count++] = (struct listed){fields[FILE_FIELD], setup};
    return setup < list->set.maps || set_add(&list->set, &list->flat_names, fields[REFERENCE_FIELD],
                                             fields[TEST_FIELD], angle_deg, err);
}

bool set_list_parse(char *text, struct set_list *list, struct error *err)
{
    list->flat_names.count = list->count = 0;
    list->set = (struct set){0};
    int number = 0;
    for (char *line; (line = list_next_line(&text, &number));)
        if (!add_line(list, line, err))
            return error_prefix(err, "line %d", number);
    return list->count > 0 ||
           error_set(err, ERR_BAD_REQUEST,
                     "it lists no file; flatctl absolute plan writes a list to fill in");
}

void set_list_print(const struct set *set, const struct flat_names *flat_names, const char *ending,
                    FILE *out)
{
    const char *const row = "%-10s %-10s %-5s %s\n";
    fprintf(out, row, headings[0], headings[1], headings[2], headings[3]);
    for (int i = 0; i < set->maps; i++) {
        const struct setup *setup = &set->setups[i];
        char file[32], angle[NUMBER_TEXT_SIZE];
        snprintf(file, sizeof file, "m%d%s", i + 1, ending);
        fprintf(out, row, file, flat_names->names[setup->reference], flat_names->names[setup->test],
                number_text(setup->pose.angle_deg, angle));
    }
}
