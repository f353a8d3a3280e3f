add_library(refuse_locks MODULE refuse-locks.c)
set_target_properties(refuse_locks PROPERTIES PREFIX "" OUTPUT_NAME refuse-locks
                      C_VISIBILITY_PRESET default)

foreach(library symbolise symbolise_plain)
  add_executable(test_${library} symbolise.c)
  set_target_properties(test_${library} PROPERTIES OUTPUT_NAME ${library})
  target_link_libraries(test_${library} PRIVATE ${library} timeline_reader)
endforeach()
