mpiprof_mpi_program(costly SOURCES costly.c OPTIONS -O2)
mpiprof_mpi_program(named_files SOURCES named_files.c)
