# Aligns the hosts' clocks. clock.h is its whole interface.
add_library(clock_solver STATIC curve.c detail.c estimate.c evidence.c fit.c graph.c map.c refine.c
            solve.c thinned.c wall.c)
target_link_libraries(clock_solver PUBLIC engine m)
