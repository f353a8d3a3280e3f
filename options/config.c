#include "options/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/install.h"
#include "options/config_line.h"
#include "options/variables.h"

static bool is_overridden(const struct setting *setting)
{
    char variable[SETTING_VARIABLE_BYTES];
    settings_variable(setting, variable);
    const char *present = getenv(variable);
    return present && *present;
}

static int take_value(struct values *values, const struct setting *setting, const char *value,
                      const char *place)
{
    if (!value && setting->takes != VALUE_OPTIONAL)
        return fail(0, "%s%s needs a value; write %s = %s", place, setting->name, setting->name,
                    setting->value_name);
    /* In the name of a kernel or a range, '$' is a letter or part of a pattern. */
    bool is_name = setting->takes == VALUE_REPEATS || strcmp(setting->name, "nvtx-capture") == 0;
    bool is_list = setting->value_name && strstr(setting->value_name, "OPTIONS");
    char *text = config_line_value(value ? value : "yes", !is_name, is_list, place);
    int status = text ? values_set(values, setting, place, text) : -1;
    free(text);
    return status;
}

static int take_line(struct values *values, const char *text, const char *place)
{
    struct config_line line = config_line_split(text);
    const struct setting *setting = line.name ? values_find_setting(line.name) : NULL;
    int status = 0;
    if (line.name && !setting)
        status = fail(0, "%smpiprof has no option '%s'; did you mean %s?", place, line.name,
                      values_nearest_setting(line.name)->name);
    else if (setting && !is_overridden(setting))
        status = take_value(values, setting, line.value, place);
    free(line.name);
    free(line.value);
    return status;
}

/* Returns the number of faults. Lines may end with LF, CR LF or CR. */
static int take_lines(struct values *values, char *text, const char *path)
{
    int faults = 0;
    for (int number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        char *place = memory_format("ignoring %s:%d: ", path, number);
        *end = '\0';
        faults += take_line(values, text, place) < 0;
        free(place);
        text = next;
    }
    return faults;
}

static int read_file(struct values *values, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT)
        return 0;
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = file ? getdelim(&text, &capacity, '\0', file) : -1;
    int faults = 1;
    if (!file || ferror(file))
        message_error(errno, "ignoring %s; make it a file that all users may read", path);
    else if (length > 0 && !text[length - 1])
        message_print("ignoring %s: it has zero bytes, as UTF-16 has; save it as UTF-8", path);
    else
        faults = length > 0 ? take_lines(values, text, path) : 0;
    if (file)
        fclose(file);
    free(text);
    return faults;
}

/* A value that is well formed may still not suit a run: "replay-ranks = 17" for 4 ranks. */

struct config_check {
    config_check *check;
    void *context;
};

static bool export_all_and_check(const struct values *values, bool is_wanted,
                                 struct config_check trial)
{
    values_export(values, is_wanted);
    return trial.check(trial.context) == 0;
}

/* Twice over, since one may need another that comes later. */
static void export_those_that_suit(const struct values *values, struct config_check trial)
{
    for (int round = 0; round < 2; round++) {
        VEC_EACH (&values->given, value) {
            values_export_one(value, true);
            values_export_one(value, trial.check(trial.context) == 0);
        }
    }
}

static int name_the_unsuited(const struct values *values, const char *path,
                             struct config_check trial)
{
    int faults = 0;
    VEC_EACH (&values->given, value) {
        if (is_overridden(value->setting) || !*value->text)
            continue;
        message_print("ignoring %s in %s, since it does not suit this run:", value->setting->name,
                      path);
        values_export_one(value, true);
        trial.check(trial.context);
        values_export_one(value, false);
        faults++;
    }
    return faults;
}

int config_apply(config_check *check, void *context, bool speaks)
{
    struct values values = {0};
    struct config_check trial = {check, context};
    char *path = install_path("etc/mpiprof.conf");
    message_mute(!speaks);
    variables_expand_home();
    int faults = variables_name_misspelt() + read_file(&values, path);

    message_mute(true);
    if (values.given.count && !export_all_and_check(&values, true, trial)) {
        if (export_all_and_check(&values, false, trial))
            export_those_that_suit(&values, trial);
        else /* the user's own are at fault */
            values_export(&values, true);
    }
    message_mute(!speaks);
    faults += name_the_unsuited(&values, path, trial);
    message_mute(false);
    values_free(&values);
    free(path);
    return faults;
}

int config_check_settings(void *settings)
{
    return settings_from_environment(settings);
}

int config_load(void)
{
    struct settings settings;
    config_apply(config_check_settings, &settings, true);
    return settings_from_environment(&settings);
}
