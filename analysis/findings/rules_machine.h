/* The rules on what the machine withheld from the ranks. */
#pragma once

#include "analysis/findings/rules.h"

/* The first needs cpu_use_measure among the loop's results. */
rule_function rule_cpu_starved, rule_shared_gpu;
