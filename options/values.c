#include "options/values.h"

#include <string.h>

#include "base/text.h"

const struct setting *values_find_setting(const char *name)
{
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (text_is_word(name, strlen(name), setting->name))
            return setting;
    return NULL;
}

/* A name that lacks its end is as good as right, and one with a further word nearly so. */
static int distance_to(const struct setting *setting, const char *name)
{
    size_t length = strlen(name), known = strlen(setting->name);
    if (length <= known && text_is_word(setting->name, length, name))
        return length < known;
    if (length > known && text_is_word(name, known, setting->name) && strchr("-_", name[known]))
        return 3;
    return text_distance(name, setting->name);
}

const struct setting *values_nearest_setting(const char *name)
{
    const struct setting *nearest = settings_table;
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (distance_to(setting, name) < distance_to(nearest, name))
            nearest = setting;
    return nearest;
}

static void store(struct values *values, const struct setting *setting, const char *text)
{
    VEC_EACH (&values->given, value) {
        if (value->setting != setting)
            continue;
        char *earlier = value->text;
        value->text = setting->takes == VALUE_REPEATS ? memory_format("%s\n%s", earlier, text)
                                                      : memory_copy_text(text);
        free(earlier);
        return;
    }
    VEC_PUSH(&values->given, (struct value){setting, memory_copy_text(text)});
}

int values_set(struct values *values, const struct setting *setting, const char *place,
               const char *text)
{
    char *spelling = memory_format("%s%s", place, setting->name);
    int status = *text ? settings_parse(setting, spelling, text, &(struct settings){0}) : 0;
    free(spelling);
    if (status == 0)
        store(values, setting, text);
    return status;
}

void values_export_one(const struct value *value, bool is_wanted)
{
    char variable[SETTING_VARIABLE_BYTES];
    settings_variable(value->setting, variable);
    if (is_wanted)
        setenv(variable, value->text, 1);
    else
        unsetenv(variable);
}

void values_export(const struct values *values, bool is_wanted)
{
    VEC_EACH (&values->given, value)
        values_export_one(value, is_wanted);
}

void values_free(struct values *values)
{
    VEC_EACH (&values->given, value)
        free(value->text);
    VEC_FREE(&values->given);
}
