/* Prints docs/reference.md from the tables that the daemon itself runs on. */
#include "daemon/api/routes.h"

static void print_options(const struct option_table *table)
{
    puts("| Name | Values | Default | Meaning |\n|---|---|---|---|");
    for (const struct option_def *option = table->rows; option < table->rows + table->count;
         option++) {
        char values[MESSAGE_SIZE];
        option_describe_values(option, values);
        printf("| `%s` | %s", option->name, values);
        if (option->fallback)
            printf(" | `%s` | %s. |\n", option->fallback, option->help);
        else
            printf(" | | %s. |\n", option->help);
    }
}

static void print_route_options(const struct route *route)
{
    const struct route *first = routes;
    while (first->options != route->options)
        first++;
    printf("\n## Options of `%s %s`\n\n", route->method, route->path);
    if (first == route)
        print_options(route->options);
    else
        printf("Those of `%s %s`.\n", first->method, first->path);
}

int main(void)
{
    puts("# Reference\n\n"
         "`./dev lint --fix` writes this page from the daemon's own tables. Option names and "
         "keywords\n"
         "ignore letter case, and `-` may stand for `_`.\n\n"
         "## Routes\n\n| Route | Needs | Does |\n|---|---|---|");
    for (const struct route *route = routes; route < routes + route_count; route++)
        printf("| `%s %s` | %s | %s. |\n", route->method, route->path,
               (const char *[]){"", "read", "write"}[route->role], route->summary);
    for (const struct route *route = routes; route < routes + route_count; route++)
        if (route->options)
            print_route_options(route);

    puts("\n## Configuration keys\n");
    print_options(&config_table);

    puts("\n## Errors\n\n| Code | Status | Meaning |\n|---|---|---|");
    for (int i = 0; i < ERROR_CODE_COUNT; i++)
        printf("| `%s` | %d | %s. |\n", error_codes[i].code, error_codes[i].status,
               error_codes[i].meaning);
    puts("\n## Warnings\n\n"
         "A note is harmless. A doubt [withholds the verdict](verdicts.md#doubts).\n\n"
         "| Code | Kind | Meaning | Cure |\n|---|---|---|---|");
    for (const struct warning_info *info = warning_codes; info < warning_codes + WARNING_CODE_COUNT;
         info++)
        printf("| `%s` | %s | %s. | %s. |\n", info->code, info->bears_on ? "doubt" : "note",
               info->meaning, info->cure);
    return 0;
}
