# The build tree is laid out like an install, so build/bin/mpiprof works in place.

# A program in libexec/mpiprof, to which bin/mpiprof hands the command of that name.
function(mpiprof_tool target name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/mpiprof)
  install(TARGETS ${target} DESTINATION libexec/mpiprof)
  set_property(GLOBAL APPEND PROPERTY MPIPROF_TOOLS ${target})
endfunction()

# A library in lib/mpiprof that enters the user's process. It is never unloaded, binds its own
# calls at load time, and exports only what it marks (base/export.h).
function(mpiprof_guest_library target name)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} INSTALL_RPATH "$ORIGIN"
                        BUILD_RPATH_USE_ORIGIN ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mpiprof)
  target_link_options(${target} PRIVATE -static-libgcc LINKER:-z,nodelete,-z,now,--as-needed
                      LINKER:--exclude-libs,libgcc_eh.a)
  install(TARGETS ${target} DESTINATION lib/mpiprof)
endfunction()
