add_subdirectory(clock)

# The stages lack a team of tasks, which each program supplies.
add_library(merge_stages STATIC
  agree.c backlog.c destination.c earlier.c match.c merge.c notes.c route.c skips.c
  input/binary.c input/catalog.c input/choose.c input/comms.c input/debug_info.c input/programs.c
  input/sites.c input/survey.c input/timebase.c
  scan/calls.c scan/gpu.c scan/gpu_launches.c scan/gpu_order.c scan/operation.c scan/pending.c
  scan/gpu_memory.c scan/gpu_pending.c scan/gpu_polls.c
  scan/ranges.c scan/requests.c scan/scan.c scan/thread.c scan/totals.c scan/windows.c
  scan/samples.c
  input/nccl_names.c scan/nccl.c scan/tracks.c
  output/columns.c output/describe.c output/emit.c)
target_link_libraries(merge_stages PUBLIC engine timeline_reader log_format clock_solver dw_any demangle)

add_library(merge_command OBJECT handover.c main.c)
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
