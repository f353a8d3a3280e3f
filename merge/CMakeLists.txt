add_subdirectory(clock)

# The stages lack a team of tasks, which each program supplies.
add_library(merge_stages STATIC
  agree.c destination.c command/merge.c notes.c
  input/catalog.c input/choose.c input/definitions.c input/comms.c
  input/sites.c input/survey.c input/timebase.c
  match/match.c match/route.c match/skips.c
  scan/calls.c scan/gpu.c scan/gpu_links.c scan/gpu_memory.c scan/handler.c scan/mpi.c scan/nccl.c
  scan/pairing.c scan/process.c scan/ranges.c scan/samples.c scan/scan.c scan/windows.c
  output/columns.c output/describe.c output/emit.c)
target_link_libraries(merge_stages PRIVATE operations)
target_link_libraries(merge_stages PUBLIC engine timeline_reader log_format clock_solver symbolise demangle)

add_library(merge_command OBJECT command/main.c)
target_link_libraries(merge_command PUBLIC merge_stages usage slurm config)

mpiprof_tool(merge merge)
target_link_libraries(merge PRIVATE merge_command team_alone)

foreach(abi IN LISTS MPI_ABIS)
  # A parallel HDF5 brings its own libmpi, and two of them in one process do not work.
  list(GET MPI_ABIS 0 first_abi)
  if(NOT HDF5_IS_PARALLEL OR abi STREQUAL first_abi)
    mpiprof_tool(merge_${abi} merge-${abi})
    target_link_libraries(merge_${abi} PRIVATE merge_command team_${abi})
  endif()
endforeach()
