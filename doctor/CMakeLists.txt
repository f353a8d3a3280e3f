mpiprof_tool(doctor doctor check_gpu.c check_node.c cuda.c main.c)
target_link_libraries(doctor PRIVATE config slurm usage log_format ticks ${CMAKE_DL_LIBS})
