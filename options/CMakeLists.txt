add_library(config STATIC config.c config_line.c variables.c)
target_link_libraries(config PUBLIC launch base)

# What every command's options and help go through.
add_library(usage STATIC flags.c help.c tool.c)
target_link_libraries(usage PUBLIC launch base)
