/* The user's program, before it is started. */
#pragma once

#include <stdbool.h>

/* Where execvp will find it, for the caller to free; or NULL with errno. */
char *program_locate(const char *name);

/* Whether "./name" could be run. */
bool program_is_here(const char *name);

/* Whether it is an ELF file that the dynamic loader never sees, and so no preload either. */
bool program_is_static(const char *path);

/* If the "program" is a launcher or a container that belongs in front of mpiprof: prints the line
 * in the right order and returns -1. `option_words` are mpiprof's own. */
int program_check_order(char *const *program, char *const *option_words);

/* Recognises a command that starts several workers, as torchrun does. The ranks that the options
 * name are then the workers', which are not known yet. */

/* By the command's words and the text of its shell script. A wrong yes only loosens the checks. */
bool starter_is_in(char *const *command);
