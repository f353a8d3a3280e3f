# The pings between hosts. Part of the core library, whose recorder it calls.
add_library(ping STATIC address_file.c datagram.c descriptors.c exchange.c ping.c port.c roster.c)
