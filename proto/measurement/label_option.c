#include "proto/measurement/label_option.h"

#include "proto/measurement/figure_amount.h"

static bool parse_label(const struct option_def *option, const char *text, void *field)
{
    if (!option_text.parse(option, after_blanks(text), field))
        return false;
    cut_final_blanks(field);
    return true;
}

const struct option_type option_label = {parse_label, option_text_to_json, option_text_describe,
                                         UNSET_AS(char, 0)};
