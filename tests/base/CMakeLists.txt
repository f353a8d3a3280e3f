add_executable(split_name split_name.c)
target_link_libraries(split_name PRIVATE base)
