/* The command line of a run: mpiprof [run] [OPTION...] [--] PROGRAM [ARG...] */
#pragma once

#include "options/help.h"
#include "options/variables.h"

struct options {
    struct values values;
    char **words;   /* the options as typed, without any "--"; NULL-terminated, the array owned */
    char **program; /* its name and arguments, within argv */
    VEC(char *) recorded;    /* the words for the log: without -o, which differs in any two runs */
    const char *last_option; /* the one right before the program, if it can have a value */
    VEC(char *) remarks;     /* for the user, on what was typed and will have no effect */
    enum help_form wants_help;
};

/* `words` follow "run", if there is one. Returns 0, or -1 after a message. Free it either way.
 * It neither exits nor touches the environment. */
int options_parse(struct options *options, char **words);
void options_free(struct options *options);

/* Returns an exit status. */
int options_print_help(enum help_form form);
