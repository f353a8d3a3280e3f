mpiprof_mpi_program(uneven SOURCES uneven.c OPTIONS -O0)

add_executable(sampled_saving sampled_saving.c)
target_link_libraries(sampled_saving PRIVATE analysis)
