# The log format and its reader, with two helpers of guest code; launch identity and settings. All need only libc.
add_library(log_format STATIC crc.c dynamic.c format.c lookup.c reader.c)
target_link_libraries(log_format PUBLIC base)
add_library(launch STATIC hydra.c launch.c settings.c worker.c)
target_link_libraries(launch PUBLIC base)

add_subdirectory(ping)
add_subdirectory(sieve)

# The preloaded library. pmpi/ adds its shim to it.
mpiprof_guest_library(core mpiprof conditions.c farewell.c lock.c module.c output.c polls.c queue.c
                      quota.c recorder.c scope.c spawn.c stream.c ticks.c writer.c)
target_link_libraries(core PRIVATE ping sieve launch log_format ${CMAKE_DL_LIBS})
target_link_options(core PRIVATE LINKER:--no-undefined)
