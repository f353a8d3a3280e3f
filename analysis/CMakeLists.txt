# The inner loops are written to be vectorised, which gcc does only from -O3. Sums of a damaged
# file's times may overflow, and must then merely be wrong.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O3> -fwrapv)

# One line or more for each layer, lowest first.
add_library(analysis STATIC
  text/format.c text/json.c text/sheet.c
  input/selection.c input/source.c
  model/backwalk.c model/coverage.c model/links.c model/load.c model/run.c model/samples.c
  model/simulation.c model/sweep.c model/waits.c model/whatif.c model/work.c
  measure/blame.c measure/caveats.c measure/devices.c measure/efficiency.c measure/iterations.c
  measure/memory_use.c measure/overview.c measure/path.c measure/pending.c measure/rank_times.c
  measure/results.c measure/sampled.c measure/stuck.c measure/summaries.c measure/tally.c
  measure/traffic.c
  kernel/advice.c kernel/kernel_report.c kernel/occupancy.c kernel/print.c kernel/sections.c
  findings/findings.c findings/next_command.c findings/rules_patterns.c findings/rules_ranks.c
  findings/verdict.c
  output/report.c output/report_text.c)
target_link_libraries(analysis PUBLIC engine timeline_reader usage m)

mpiprof_tool(report report command/report.c command/request.c)
target_link_libraries(report PRIVATE analysis html_page)

add_library(comparison STATIC diff/diff.c diff/pairing.c)
target_link_libraries(comparison PUBLIC analysis)
mpiprof_tool(diff diff command/diff.c command/request.c)
target_link_libraries(diff PRIVATE comparison)

add_subdirectory(html)
add_subdirectory(export)
