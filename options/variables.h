/* The MPIPROF_* variables as the user has set them. */
#pragma once

/* Names each one that mpiprof does not read, with the nearest that it does. Returns their count. */
int variables_name_misspelt(void);

/* A shell leaves the ~ of MPIPROF_OUTPUT="~/logs" alone, and nobody wants a folder of that name. */
void variables_expand_home(void);
