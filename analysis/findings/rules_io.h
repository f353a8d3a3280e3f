/* The rule on MPI-IO. The loop's results must have transfers_measure and files_measure, and those
 * of the whole window files_measure. */
#pragma once

#include "analysis/findings/rules.h"

rule_function rule_io_bound;

/* By how much the rank works longer than the mean rank on account of its small reads and writes. */
int64_t io_imbalance_ns(const struct evidence *evidence, int64_t rank);
