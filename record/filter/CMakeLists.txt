# What the writer thread does when only part of a run is kept. Part of the core library.
add_library(filter STATIC calls.c filter.c known.c ranges.c thread.c totals.c window.c)
target_link_libraries(filter PRIVATE operations)
