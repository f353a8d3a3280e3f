# The state machine for MPI's requests. Both the rank and the merge link it, so it needs only libc.
add_library(operations STATIC tracker.c)
