/* Keeps the passwords, tokens and keys of a command line out of what mpiprof writes. Each becomes a
 * shell variable, so that the masked command shows where they go, and a shell refuses to run it
 * until they are set:
 *
 *     ./app --password=hunter2      becomes      ./app --password="${SECRET_1:?}"
 *
 * Masking a masked command changes nothing. The caller frees each result. Not for guest code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Ends a command that was too long to log whole. */
#define SECRETS_CUT " ..."

/* The length of a command without that ending. */
size_t secrets_uncut_length(const char *command);

/* `command` is quoted as by text_shell_command, and may be cut. */
char *secrets_mask(const char *command);

/* The same for a NULL-terminated list of words. */
char *secrets_mask_words(char *const *words);

/* For a message: one argument, or a line that quotes some. It is quoted only if it is masked. */
char *secrets_mask_text(const char *text);

/* Whether a log's condition of that name holds a command line. */
bool secrets_may_be_in(const char *condition);
