/* The steps that fill in the results, in their order. Each is in the file of its name. */
#pragma once

#include "analysis/results.h"

void overview_measure(struct results *results); /* also notes and conditions */
void caveats_of_logs(struct results *results);
void efficiency_replay(struct results *results); /* T_ideal; runs beside all but the last step */

void rank_times_measure(struct results *results);
void summaries_measure(struct results *results);
void devices_measure(struct results *results);
/* The end of the window, or of the rank's last GPU work if its tracing stopped early. */
int64_t devices_traced_until_ns(const struct results *results, int64_t rank);
void traffic_measure(struct results *results);
void path_measure(struct results *results);
void iterations_measure(struct results *results);
void device_health_measure(struct results *results);
void sampled_measure(struct results *results);
void memory_use_measure(struct results *results);
void blame_measure(struct results *results);
void rank_times_measure_outsider(struct results *results);
void stuck_measure(struct results *results);

void efficiency_measure(struct results *results);
void caveats_of_figures(struct results *results);

/* A selected rank's results, else NULL. */
struct rank_result *rank_times_find(const struct results *results, int64_t rank);
