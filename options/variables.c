#include "options/variables.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launch/launch.h"
#include "options/config_line.h"

/* Options' values as text, on their way from the site's file or the command line into the MPIPROF_
 */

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

/* Misspelt variables */

/* What follows "MPIPROF_", however that is spelled; or NULL. */
static const char *option_part(const char *name)
{
    static const char *const prefixes[] = {"MPIPROF_", "MPI_PROF_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_is_word(name, strnlen(name, strlen(prefixes[i])), prefixes[i]))
            return name + strlen(prefixes[i]);
    return NULL;
}

/* A site's module describes the install in variables such as MPIPROF_ROOT and MPIPROF_DIR. */
static bool describes_install(const char *option, const char *value)
{
    static const char names[] = "root|home|prefix|version|bin|lib|libdir|inc|include|mpicc";
    char *program = memory_format("%s/bin/mpiprof", value);
    bool is_prefix = *value && access(program, F_OK) == 0;
    free(program);
    return is_prefix || text_place_among(names, option, strlen(option)) >= 0;
}

/* An mpiprof further out has handed these down. */
static bool is_handed_down(const char *option)
{
    return getenv(LAUNCH_ID_VARIABLE) && strncmp(option, "LAUNCH_", strlen("LAUNCH_")) == 0;
}

static bool name_if_misspelt(const char *name, const char *value)
{
    const char *option = option_part(name);
    if (!option || is_handed_down(option) || describes_install(option, value))
        return false;
    char nearest[SETTING_VARIABLE_BYTES];
    settings_variable(values_nearest_setting(option), nearest);
    if (strcmp(name, nearest) == 0)
        return false;
    message_print("ignoring %s, which is no variable of mpiprof; did you mean %s?", name, nearest);
    return true;
}

int variables_name_misspelt(void)
{
    int count = 0;
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        char *name = memory_checked(strndup(*entry, length));
        count += name_if_misspelt(name, *entry + length + ((*entry)[length] == '='));
        free(name);
    }
    return count;
}

void variables_expand_home(void)
{
    const char *output = getenv("MPIPROF_OUTPUT");
    if (!output || *output != '~')
        return;
    char *expanded = config_line_expand_home(output);
    setenv("MPIPROF_OUTPUT", expanded, 1);
    free(expanded);
}
