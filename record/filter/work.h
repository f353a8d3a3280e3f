/* Sifts the records that are whole in themselves: the GPU's, and ranges that are logged once they
 * are over. */
#pragma once

#include "record/filter/lane.h"

/* When the event of a timed record ended. */
int64_t work_end_ticks(const struct log_record *record);

void work_take(struct lane *lane);
