# libmpiprof-cuda.so loads libmpiprof-cuda<major>.so, so that builds against several CUDA Toolkits
# can be installed into one prefix.
set(measures OFF)
if(HAVE_CUPTI AND EXISTS ${CUPTI_INCLUDE}/cupti_range_profiler.h)
  set(measures ON)
endif()

add_library(metric_plans STATIC metrics/sets.c)
target_link_libraries(metric_plans PUBLIC base)
mpiprof_tool(metrics_tool metrics metrics/main.c metrics/query_table.c)
target_link_libraries(metrics_tool PRIVATE usage metric_plans ${CMAKE_DL_LIBS})
if(measures)
  target_sources(metric_plans PRIVATE metrics/catalog.c metrics/chip.c metrics/plan.c
                 sampling/choice.c)
  target_compile_definitions(metric_plans PUBLIC HAVE_RANGE_PROFILER)
  target_include_directories(metric_plans SYSTEM PUBLIC std)
  target_link_libraries(metric_plans PUBLIC cupti_library)
  target_sources(metrics_tool PRIVATE metrics/query.c)
else()
  target_sources(metrics_tool PRIVATE metrics/query_absent.c)
endif()

if(NOT HAVE_CUPTI)
  return()
endif()

target_sources(core PRIVATE other_client.c)

mpiprof_guest_library(cuda_loader mpiprof-cuda loader.c unlist.c warning.c)
target_link_libraries(cuda_loader PRIVATE core log_format ${CMAKE_DL_LIBS})

mpiprof_guest_library(cuda_collector mpiprof-cuda${CUDA_MAJOR}
  activity.c buffers.c calls.c captures.c collector.c correlation.c device.c driver.c
  last_launch.c long_polls.c memory.c nvml.c orderings.c polls.c stuck.c translate.c warning.c)
target_link_libraries(cuda_collector PRIVATE core ranges metric_plans cupti_library
                      launch log_format demangle Threads::Threads ${CMAKE_DL_LIBS})
if(measures)
  foreach(part gate kernel measurement pass pattern refusal replay safety selection session trial)
    target_sources(cuda_collector PRIVATE replay/${part}.c)
  endforeach()
  foreach(part meter sampler sampling series turn)
    target_sources(cuda_collector PRIVATE sampling/${part}.c)
  endforeach()
else()
  target_sources(cuda_collector PRIVATE replay/absent.c sampling/absent.c)
endif()
