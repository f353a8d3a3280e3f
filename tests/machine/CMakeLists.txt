add_executable(read_machine read_machine.c)
target_link_libraries(read_machine PRIVATE machine_readers)
mpiprof_mpi_program(crunch SOURCES crunch.c)
