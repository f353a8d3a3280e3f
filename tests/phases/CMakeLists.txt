mpiprof_mpi_program(controlled SOURCES controlled.c)
