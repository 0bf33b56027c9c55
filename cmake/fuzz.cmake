# The readers' fuzz targets. Any build replays their findings as a unit test, and one with
# FERRULE_FUZZ also links them with libFuzzer.
file(GLOB fuzz_target_sources CONFIGURE_DEPENDS fuzz/targets/*.c)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS fuzz/mutators/*.c)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_target_sources} src/cli/no_compiler.c)
add_library(fuzzer_objects OBJECT EXCLUDE_FROM_ALL fuzz/libfuzzer.c ${fuzzer_sources})
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_targets INTERFACE ${CMAKE_DL_LIBS})
target_link_libraries(fuzzer_objects PRIVATE fuzz_targets)

set(command_parts $<FILTER:$<TARGET_OBJECTS:command_objects>,EXCLUDE,/cli/main[.]c>)
target_sources(findings_test PRIVATE ${command_parts})
target_link_libraries(findings_test PRIVATE fuzz_targets)

if(FERRULE_FUZZ)
  ferrule_objects(reader_objects formats graph ops import reference machine passes shard state)
  add_executable(fuzz_readers ${command_parts})
  target_link_libraries(fuzz_readers PRIVATE fuzzer_objects fuzz_targets reader_objects
                        runtime_objects PkgConfig::archives m Threads::Threads)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  # The comparisons in these teach the fuzzer nothing about a format, and tracing them is slow.
  file(GLOB inner_sources src/base/*.c src/reference/*.c src/graph/expr*.c src/graph/atoms.c
       src/graph/prove.c src/graph/builder.c)
  set_source_files_properties(${inner_sources} PROPERTIES COMPILE_OPTIONS
                              -fno-sanitize-coverage=trace-cmp)
endif()
