# The pings between hosts. Part of the core library, whose recorder it calls.
add_library(ping STATIC ping.c port.c roster.c)
target_link_libraries(ping PRIVATE guest_support)
