# Small pieces that every other folder may use.
add_library(base STATIC install.c intern.c map.c memory.c message.c outfile.c ranks.c secret_words.c
            secrets.c text.c units.c)
target_link_libraries(base PUBLIC Threads::Threads)
