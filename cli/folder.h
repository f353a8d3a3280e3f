/* The folder of a run's logs. Its name can be guessed, and the follow-up job runs a script from it,
 * so on a shared disk it must not be what someone else has put there. */
#pragma once

#include <stdbool.h>

/* Makes it and its parents, if need be. Returns its absolute path for the caller to free, or NULL
 * with errno: EEXIST if it looks planted. Only a name that the user gave may be a link. */
char *folder_make(char *name, bool is_given);

/* Only the parents, as far as it can. Both change `name` while they work. */
void folder_make_parents(char *name);
