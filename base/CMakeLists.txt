# Small pieces that every other folder may use.
add_library(base STATIC cxx_name.c install.c intern.c map.c memory.c message.c outfile.c ranks.c secret_words.c
            secrets.c stack.c text.c units.c)
target_link_libraries(base PUBLIC Threads::Threads)

add_library(demangle STATIC demangle.c)
target_link_libraries(demangle PUBLIC demangler)
