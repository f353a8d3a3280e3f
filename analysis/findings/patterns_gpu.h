/* Patterns in copies, launches and synchronising calls. */
#pragma once

#include "analysis/findings/patterns.h"

void patterns_gpu_search(struct pattern_search *search);
