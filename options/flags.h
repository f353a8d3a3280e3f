/* Reads one option, for every command alike. A command's options are one table, from which its help
 * and its manual page come too. Nothing here exits, or keeps any state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct flag {
    const char *name; /* "output". A table ends with a zeroed row. */
    char letter;
    const char *value_name; /* "FILE", or "text|json"; NULL if it takes none */
    const char *help;       /* NULL leaves it out of the help */
    /* For a tool: stores the value in the field at `offset` of its request. Returns 0, or -1 after
     * saying what is wrong with it. */
    int (*take)(const struct flag *flag, const char *value, void *field);
    size_t offset;
    bool is_optional; /* its value may be left out, and so must follow an '=' */
};

struct given_flag {
    const struct flag *flag;
    const char *value; /* within the words, and never empty; NULL if there is none */
    size_t words;      /* how many it took: 1, 2, or 0 if the word has more letters, as -qv has */
    size_t letters_done;
};

/* Whether the word is meant as an option. "-" and "--" are none. */
bool flags_is_option(const char *word);

/* Reads the option at words[0], of the tool `command`, or if that is NULL, of a run. Returns 0, or
 * -1 after a message. `given` is zeroed for each word, and kept between its letters. */
int flags_read(const struct flag *flags, const char *command, char *const *words,
               struct given_flag *given);

/* For `take`. Their fields are a const char *, a bool, and an int64_t of 1 or more. */
int flags_take_text(const struct flag *flag, const char *value, void *field);
int flags_take_switch(const struct flag *flag, const char *value, void *field);
int flags_take_positive(const struct flag *flag, const char *value, void *field);
