# What the writer thread does when only part of a run is kept. Part of the core library.
add_library(filter STATIC calls.c known.c lane.c ledger.c ranges.c filter.c skipped.c tally.c
            totals.c window.c work.c)
