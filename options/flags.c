/* Not getopt_long, which accepts abbreviations: a script that used one would break when a later
 * release adds an option. It would also read "-output x" as -o "utput". */
#include "options/flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/units.h"

/* Word processors and web pages turn "--" into a dash. */
static bool starts_with_dash(const char *word)
{
    return !strncmp(word, "\u2013", 3) || !strncmp(word, "\u2014", 3) ||
           !strncmp(word, "\u2212", 3);
}

bool flags_is_option(const char *word)
{
    return (word[0] == '-' && word[1] && strcmp(word, "--") != 0) || starts_with_dash(word);
}

static const struct flag *by_letter(const struct flag *flags, char letter)
{
    for (; flags->name; flags++)
        if (letter && flags->letter == letter)
            return flags;
    return NULL;
}

/* `text` is the name, perhaps with "=value". */
static const struct flag *by_name(const struct flag *flags, const char *text)
{
    for (; flags->name; flags++)
        if (text_is_word(text, strcspn(text, "="), flags->name))
            return flags;
    return NULL;
}

/* The listed option that begins so, else one that a slip of the fingers explains, else NULL. */
static const struct flag *nearest(const struct flag *flags, const char *name)
{
    const struct flag *best = NULL;
    int least = 2 + (int)strnlen(name, 255) / 4;
    for (; *name && flags->name; flags++) {
        if (!flags->help)
            continue;
        if (text_is_word(flags->name, strlen(name), name))
            return flags;
        if (text_distance(name, flags->name) < least) {
            least = text_distance(name, flags->name);
            best = flags;
        }
    }
    return best;
}

static int refuse_unknown(const struct flag *flags, const char *command, const char *word)
{
    char *name = memory_format("%.*s", (int)strcspn(word, "= "), word);
    const struct flag *meant = name[1] && name[2] ? nearest(flags, name + strspn(name, "-")) : NULL;
    if (meant)
        message_print("unknown option %s; did you mean --%s?", name, meant->name);
    else if (command)
        message_print("unknown option %s; see mpiprof %s --help", name, command);
    else
        message_print("unknown option %s; the launcher's options go before mpiprof, and "
                      "mpiprof --help lists its own",
                      name);
    free(name);
    return -1;
}

static struct given_flag read_letter(const struct flag *flags, const char *word, size_t done)
{
    const struct flag *flag = by_letter(flags, word[1 + done]);
    const char *rest = word + 2 + done;
    if (flag && !flag->value_name && !flag->is_optional && *rest && *rest != '=')
        return (struct given_flag){flag, .letters_done = done + 1};
    return (struct given_flag){flag, *rest ? rest + (*rest == '=') : NULL, 1};
}

/* Finds the option, and the value that is attached to it. */
static int recognise(const struct flag *flags, const char *command, const char *word,
                     struct given_flag *given)
{
    int name_length = (int)strcspn(word, "= "); /* the value may be a secret */
    if (starts_with_dash(word))
        return fail(0, "%.*s begins with a typographic dash; type it again with hyphens",
                    name_length, word);
    if (word[1] == '-') {
        const char *equals = strchr(word, '=');
        *given = (struct given_flag){by_name(flags, word + 2), equals ? equals + 1 : NULL, 1};
    } else if (by_name(flags, word + 1)) {
        return fail(0, "%.*s lacks a hyphen; write -%.*s", name_length, word, name_length, word);
    } else {
        *given = read_letter(flags, word, given->letters_done);
    }
    return given->flag ? 0 : refuse_unknown(flags, command, word);
}

static bool names_a_flag(const struct flag *flags, const char *word)
{
    if (word[0] != '-' || !word[1])
        return false;
    if (word[1] == '-')
        return !word[2] || by_name(flags, word + 2);
    return !word[2] && by_letter(flags, word[1]);
}

static bool takes_options(const struct flag *flag)
{
    return flag->value_name && strstr(flag->value_name, "OPTIONS");
}

static int check_number(const struct flag *flag, const char *value)
{
    if (text_place_among("N|SIZE|TIME|PERCENT", flag->value_name, strlen(flag->value_name)) < 0)
        return 0;
    char *option = memory_format("--%s", flag->name);
    int status = units_check_ambiguity(value, option);
    free(option);
    return status;
}

static int check_value(const struct flag *flag, const char *value)
{
    if (!flag->value_name)
        return value && !flag->is_optional
                   ? fail(0, "--%s takes no value; leave out '%s'", flag->name, value)
                   : 0;
    if (value ? !*value : !flag->is_optional)
        return fail(0, "--%s needs a value; give it as --%s=%s", flag->name, flag->name,
                    flag->value_name);
    if (value && strncmp(value, "~/", 2) == 0)
        return fail(0, "the shell did not expand the ~ in %s; write $HOME%s", value, value + 1);
    if (value && strcmp(flag->value_name, "FILE") == 0 && value[strlen(value) - 1] == '/')
        return fail(0, "--%s %s names a folder; add the name of a file", flag->name, value);
    return value ? check_number(flag, value) : 0;
}

/* Whether the word is a value of this option that lacks its '=', as in --submit-merge "-p cpu". */
static bool is_stray_value(const struct flag *flags, const struct flag *flag, const char *word)
{
    if (word[0] != '-' || !word[1] || !takes_options(flag))
        return false;
    if (word[1] != '-')
        return word[2] == ' ' || (word[1] != 'h' && !by_letter(flags, word[1]));
    return !names_a_flag(flags, word) && strcmp(word, "--help") != 0;
}

static int refuse_stray_value(const struct flag *flag, const char *word)
{
    char *shown = secrets_mask_text(word);
    const char *quote = strcmp(shown, word) == 0 ? "\"" : "";
    message_print("%s is no option of mpiprof; if it is for sbatch, write --%s=%s%s%s", shown,
                  flag->name, quote, shown, quote);
    free(shown);
    return -1;
}

int flags_read(const struct flag *flags, const char *command, char *const *words,
               struct given_flag *given)
{
    if (recognise(flags, command, words[0], given) < 0)
        return -1;
    const struct flag *flag = given->flag;
    /* An unset variable, as in -o $DIR --summary, must not make a folder named after an option. */
    if (!given->value && flag->value_name && !flag->is_optional && words[1] &&
        (!names_a_flag(flags, words[1]) || takes_options(flag)))
        *given = (struct given_flag){flag, words[1], 2};
    if (!given->value && words[1] && is_stray_value(flags, flag, words[1]))
        return refuse_stray_value(flag, words[1]);
    if (given->value && !*given->value && !flag->value_name)
        given->value = NULL;
    return check_value(flag, given->value);
}

int flags_take_text(const struct flag *flag, const char *value, void *field)
{
    (void)flag;
    *(const char **)field = value;
    return 0;
}

int flags_take_switch(const struct flag *flag, const char *value, void *field)
{
    (void)flag, (void)value;
    *(bool *)field = true;
    return 0;
}

int flags_take_positive(const struct flag *flag, const char *value, void *field)
{
    if (units_parse_count(value, field) && *(int64_t *)field > 0)
        return 0;
    return fail(0, "--%s takes a number from 1 up, not '%s'", flag->name, value);
}
