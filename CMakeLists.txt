cmake_minimum_required(VERSION 3.20)
project(ferrule VERSION 0.1.0 LANGUAGES C)

option(FERRULE_COMPILER "Build the compiler, which needs LLVM; OFF leaves the runtime and ferrule-run" ON)
option(FERRULE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FERRULE_FUZZ "Build with the sanitizers and for libFuzzer, which needs clang" OFF)
option(FERRULE_WERROR "Treat warnings as errors" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include_directories(include src)
add_compile_definitions(_GNU_SOURCE FERRULE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -ffp-contract=off -ffunction-sections
                    -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(FERRULE_WERROR)
  add_compile_options(-Werror)
endif()
if(FERRULE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
if(FERRULE_SANITIZE OR FERRULE_FUZZ)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
include(CheckIncludeFile)
check_include_file(xxhash.h FERRULE_HAS_XXHASH)
if(NOT FERRULE_HAS_XXHASH)
  unset(FERRULE_HAS_XXHASH CACHE)
  message(FATAL_ERROR "Ferrule needs xxhash.h. On Debian: apt-get install libxxhash-dev")
endif()

# An object library of every C file in some folders of src/.
function(ferrule_objects name)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} OBJECT ${sources})
endfunction()

# A shared library that exports the public functions, with versions, and nothing else.
function(ferrule_library name)
  set(symbols ${PROJECT_SOURCE_DIR}/cmake/symbols.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--version-script=${symbols})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${symbols})
  if(NOT SKBUILD) # a wheel cannot hold the links that go with a versioned name
    # Programs of every release ask for .so.0, so it does not follow the release's number.
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
endfunction()

# One of the two programs. Both hold the runtime, and they differ in one file.
function(ferrule_program name file_name source)
  add_executable(${name} src/cli/${source} $<TARGET_OBJECTS:command_objects>)
  target_link_libraries(${name} PRIVATE ferrule_runtime_static)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file_name})
endfunction()

ferrule_objects(runtime_objects base tensorio module runtime)
ferrule_library(ferrule_runtime $<TARGET_OBJECTS:runtime_objects>)
add_library(ferrule_runtime_static STATIC $<TARGET_OBJECTS:runtime_objects>)
target_link_libraries(ferrule_runtime_static PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ferrule_runtime_static PROPERTIES OUTPUT_NAME ferrule_runtime)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/(compiler_library|no_compiler)\\.c$")
add_library(command_objects OBJECT ${command_sources})
ferrule_program(ferrule_run ferrule-run no_compiler.c)

if(NOT FERRULE_COMPILER)
  include(cmake/install.cmake)
  return()
endif()

include(cmake/llvm.cmake)
find_package(PkgConfig REQUIRED)
pkg_check_modules(archives REQUIRED IMPORTED_TARGET jansson>=2.14 zlib)

ferrule_objects(compiler_objects formats graph ops import reference machine passes state shard kernel
                plan codegen verify compiler)
target_include_directories(compiler_objects SYSTEM PRIVATE ${FERRULE_LLVM_INCLUDE_DIR})

# LLVM is linked in and hidden: the library starts fast, and another LLVM in the process is safe.
ferrule_library(ferrule $<TARGET_OBJECTS:runtime_objects> $<TARGET_OBJECTS:compiler_objects>)
target_link_libraries(ferrule PRIVATE ${FERRULE_LLVM_STATIC} PkgConfig::archives)

# The command loads the compiler only when it meets a model.
ferrule_program(ferrule_command ferrule compiler_library.c)
target_compile_definitions(ferrule_command PRIVATE
                           FERRULE_COMPILER_LIBRARY="$<TARGET_SONAME_FILE_NAME:ferrule>")
target_link_libraries(ferrule_command PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(ferrule_command ferrule)

add_subdirectory(python)
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

# Unit tests reach inside, so they link the objects and not the shared libraries.
enable_testing()
file(GLOB test_support CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(ferrule_internals STATIC EXCLUDE_FROM_ALL ${test_support}
            $<TARGET_OBJECTS:runtime_objects> $<TARGET_OBJECTS:compiler_objects>)
add_custom_target(unit_tests)
file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*_test.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ferrule_internals ${FERRULE_LLVM_SHARED} PkgConfig::archives
                        cmocka m
                        Threads::Threads)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
target_link_options(random_graph_test PRIVATE LINKER:--wrap=LLVMCreateTargetMachine)
foreach(wrapped check_kernel temporaries_are_apart gen_open gen_load_where gen_identity gen_apply
        with_halo pack_words place_temporaries fold_scales)
  target_link_options(planted_faults_test PRIVATE LINKER:--wrap=fr_${wrapped})
endforeach()

include(cmake/fuzz.cmake)

# Stand-ins for the drivers of GPUs, under the vendors' names.
file(GLOB ptx_interpreter CONFIGURE_DEPENDS tests/ptx/*.c)
foreach(vendor cuda hip)
  add_library(mock_${vendor} SHARED EXCLUDE_FROM_ALL tests/mock_gpu.c ${ptx_interpreter})
  target_compile_definitions(mock_${vendor} PRIVATE MOCK_HIP=$<STREQUAL:${vendor},hip>)
  target_link_libraries(mock_${vendor} PRIVATE ferrule_runtime_static)
  set_target_properties(mock_${vendor} PROPERTIES LIBRARY_OUTPUT_DIRECTORY mock)
endforeach()
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(mock_hip PROPERTIES OUTPUT_NAME amdhip64)
add_dependencies(device_test mock_cuda mock_hip)
target_compile_definitions(device_test PRIVATE MOCK_FOLDER="${PROJECT_BINARY_DIR}/mock")

# A compiler with faults in it, for the tests of verify and reduce.
add_library(planted MODULE EXCLUDE_FROM_ALL tests/planted_faults.c
            $<TARGET_OBJECTS:runtime_objects> $<TARGET_OBJECTS:compiler_objects>)
target_link_libraries(planted PRIVATE ${FERRULE_LLVM_SHARED} PkgConfig::archives m Threads::Threads)
target_link_options(planted PRIVATE
                    LINKER:--wrap=fr_gen_function,--wrap=fr_generate_kernel,--wrap=fr_fold_scales)
