# One library for each source of ranges, so that one that is switched off is not even loaded.
mpiprof_guest_library(ranges mpiprof-ranges ranges.c)
target_link_libraries(ranges PRIVATE core Threads::Threads)

if(HAVE_NVTX)
  mpiprof_guest_library(nvtx_source mpiprof-nvtx nccl.c nvtx.c)
  target_link_libraries(nvtx_source PRIVATE ranges core launch guest_support log_format nvtx_headers Threads::Threads)
endif()

mpiprof_guest_library(kokkos_source mpiprof-kokkos kokkos.c)
mpiprof_guest_library(openacc_source mpiprof-openacc openacc.c)
mpiprof_guest_library(openmp_source mpiprof-openmp openmp.c)
mpiprof_guest_library(osrt_source mpiprof-osrt osrt.c)
foreach(source kokkos openacc openmp osrt)
  target_link_libraries(${source}_source PRIVATE ranges core launch guest_support log_format ${CMAKE_DL_LIBS})
endforeach()
