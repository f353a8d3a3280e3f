/* The flags of nsys and ncu that mpiprof lacks, but that their users' fingers and scripts add. */
#pragma once

#include <stdbool.h>

struct habit {
    const char *name;
    char letter;
    /* A switch has "true" or "false" as its value, and "true" if it is given none. */
    enum { HABIT_SWITCH, HABIT_VALUE } takes;
    const char *harmless; /* the values that ask for what mpiprof does anyway: "a|b", "*" or "" */
    /* For other values: whether to stop, since the run would not bring what it was made for. */
    enum { HABIT_IGNORED, HABIT_REFUSED } verdict;
    const char *advice;
};

/* Ends with a zeroed row. */
extern const struct habit habits_table[];

/* NULL if there is none. */
const struct habit *habits_find(const char *name);

bool habits_is_harmless(const struct habit *habit, const char *value);
