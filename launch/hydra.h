/* What the ranks that one Hydra mpiexec has started have in common. */
#pragma once

/* A text that names the launch, valid until the next call. `pmi_fd` is the rank's PMI_FD, or -1. */
const char *hydra_launch_name(int pmi_fd);
