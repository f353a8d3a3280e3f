foreach(name switched_random switched_persistent scenes stalled)
  mpiprof_mpi_program(${name} SOURCES ${name}.c)
endforeach()

if(HAVE_NVTX)
  mpiprof_mpi_program(captured SOURCES captured.c LIBRARIES nvtx_headers)
endif()
