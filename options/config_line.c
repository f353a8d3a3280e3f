/* Not wordexp, which would also split a path at its spaces, match its wildcards, and refuse the
 * parentheses of a kernel's name. */
#include "options/config_line.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define VARIABLE_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool is_blank(char letter)
{
    return letter && strchr(TEXT_BLANKS, letter);
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, TEXT_BLANKS);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return text_is_word(text, strnlen(text, strlen(prefix)), prefix) ? text + strlen(prefix) : text;
}

/* Editors add a byte order mark, and web pages their own spaces and quotes. */
static char *plain_copy(const char *text)
{
    static const char *const replacements[][2] = {{"\ufeff", ""},   {"\u00a0", " "},
                                                  {"\u2018", "'"},  {"\u2019", "'"},
                                                  {"\u201c", "\""}, {"\u201d", "\""}};
    char *copy = memory_copy_text(text);
    for (size_t i = 0; i < COUNT_OF(replacements); i++) {
        const char *odd = replacements[i][0], *plain = replacements[i][1];
        for (char *at = copy; (at = strstr(at, odd));) {
            const char *rest = at + strlen(odd);
            memmove(mempcpy(at, plain, strlen(plain)), rest, strlen(rest) + 1);
        }
    }
    return copy;
}

/* The quote that closes the one at `at`. NULL if that is none, or an apostrophe as in "bob's". */
static const char *closing_quote(const char *value, const char *at)
{
    bool can_open = at == value || strchr(" \t=/", at[-1]);
    if (!can_open || (*at != '"' && *at != '\''))
        return NULL;
    const char *end = at + 1;
    while (*end && *end != *at)
        end += *at == '"' && *end == '\\' && end[1] ? 2 : 1;
    return *end ? end : NULL;
}

/* A '#' within a word, as in "run#2", begins no comment. */
static size_t length_before_comment(const char *value)
{
    const char *at = value;
    for (; *at; at++) {
        if (closing_quote(value, at))
            at = closing_quote(value, at);
        else if (*at == '#' ? strchr(" \t\"'", at[-1]) || is_blank(at[1])
                            : *at == ';' && strchr(TEXT_BLANKS, at[1])) /* or the line ends */
            break;
    }
    while (at > value && is_blank(at[-1]))
        at--;
    return at - value;
}

struct config_line config_line_split(const char *text)
{
    struct config_line line = {0};
    char *plain = plain_copy(text);
    const char *at = after_blanks(plain);
    if (!strchr("#;[", *at)) { /* nor is it empty */
        at = after_blanks(after_prefix(at, "export "));
        at = after_prefix(at + strspn(at, "-"), "MPIPROF_");
        size_t length = *at ? 1 + strcspn(at + 1, "=:#" TEXT_BLANKS) : 0;
        line.name = memory_checked(strndup(at, length));
        at = after_blanks(at + length);
        bool is_assigned = *at == '=' || *at == ':';
        at = after_blanks(at + is_assigned);
        length = !is_assigned && *at == '#' ? 0 : length_before_comment(at);
        line.value = is_assigned || length ? memory_checked(strndup(at, length)) : NULL;
    }
    free(plain);
    return line;
}

/* Expansion */

char *config_line_expand_home(const char *path)
{
    if (*path != '~')
        return memory_copy_text(path);
    size_t length = strcspn(path, "/");
    char *user = memory_checked(strndup(path + 1, length - 1));
    const char *home = *user ? NULL : getenv("HOME");
    if (!home || !*home) {
        const struct passwd *entry = *user ? getpwnam(user) : getpwuid(getuid());
        home = entry ? entry->pw_dir : NULL;
    }
    free(user);
    return home ? memory_format("%s%s", home, path + length) : memory_copy_text(path);
}

static bool is_variable(const char *at)
{
    return *at == '$' && at[1] && strchr("{(" VARIABLE_START, at[1]);
}

static int expand(FILE *out, const char *value, bool is_list, const char *place);

/* `at` is the '$'. Returns what follows the variable, or NULL after a message. */
static const char *put_variable(FILE *out, const char *at, const char *place)
{
    bool is_braced = at[1] == '{';
    const char *start = at + 1 + is_braced,
               *rest = start + strspn(start, VARIABLE_START "0123456789");
    const char *end = is_braced ? strchr(rest, '}') : rest;
    bool has_default = is_braced && strncmp(rest, ":-", 2) == 0;
    if (rest == start || !end || (end > rest && !has_default)) {
        message_print("%sonly $NAME, ${NAME} and ${NAME:-default} are expanded; write \\$ for a "
                      "dollar sign",
                      place);
        return NULL;
    }
    char *name = memory_checked(strndup(start, rest - start));
    char *fallback = has_default ? memory_checked(strndup(rest + 2, end - rest - 2)) : NULL;
    const char *value = getenv(name);
    int status = 0;
    if (value && *value)
        fputs(value, out);
    else if (fallback)
        status = expand(out, fallback, false, place);
    else
        status = fail(0, "%s$%s is not set; set it, or write ${%s:-default}", place, name, name);
    free(name);
    free(fallback);
    return status < 0 ? NULL : end + is_braced;
}

static int expand(FILE *out, const char *value, bool is_list, const char *place)
{
    const char *closing = NULL;
    for (const char *at = value; *at;) {
        bool is_live = !(closing && *closing == '\'');
        const char *opened = closing ? NULL : closing_quote(value, at);
        if (opened || at == closing) {
            if (is_list)
                fputc(*at, out);
            closing = opened;
            at++;
        } else if (is_live && is_variable(at)) {
            if (!(at = put_variable(out, at, place)))
                return -1;
        } else {
            at += is_live && at[0] == '\\' && at[1] == '$';
            fputc(*at++, out);
        }
    }
    return 0;
}

char *config_line_value(const char *value, bool expands, bool is_list, const char *place)
{
    const char *closing = closing_quote(value, value);
    bool is_wrapped = closing && !closing[1];
    char *inner =
        memory_checked(strndup(value + is_wrapped, strlen(value) - 2 * (size_t)is_wrapped));
    if (!expands || (is_wrapped && *value == '\''))
        return inner;
    char *text = NULL;
    size_t length;
    FILE *out = memory_checked(open_memstream(&text, &length));
    int status = expand(out, is_list ? inner : value, is_list, place);
    fclose(out);
    char *expanded = status < 0 ? NULL : config_line_expand_home(memory_checked(text));
    free(inner);
    free(text);
    return expanded;
}
