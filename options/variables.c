#include "options/variables.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launch/launch.h"
#include "options/config_line.h"
#include "options/values.h"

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
