/* How far the hosts' clocks may be from each other. */
#pragma once

#include "analysis/model/run.h"

/* The most by which two hosts' times may be shifted against each other. It is an estimate where the
 * merge proved no bound, or a wider one. */
int64_t clock_doubt_ns(const struct run *run);
