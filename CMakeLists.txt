cmake_minimum_required(VERSION 3.20)
project(ferrule VERSION 0.1.0 LANGUAGES C)

option(FERRULE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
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
if(FERRULE_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(archives REQUIRED IMPORTED_TARGET jansson>=2.14 zlib)
include(cmake/llvm.cmake)

# An object library of every C file in some folders of src/.
function(ferrule_objects name)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} OBJECT ${sources})
endfunction()

ferrule_objects(runtime_objects base module runtime)
ferrule_objects(compiler_objects formats graph ops import reference machine passes kernel plan
                codegen compiler)
target_include_directories(compiler_objects SYSTEM PRIVATE ${FERRULE_LLVM_INCLUDE_DIR})

add_library(ferrule_runtime SHARED $<TARGET_OBJECTS:runtime_objects>)
target_link_libraries(ferrule_runtime PRIVATE m Threads::Threads)

# LLVM is linked in and hidden: the library starts fast, and another LLVM in the process is safe.
add_library(ferrule SHARED $<TARGET_OBJECTS:runtime_objects> $<TARGET_OBJECTS:compiler_objects>)
target_link_libraries(ferrule PRIVATE ${FERRULE_LLVM_STATIC} PkgConfig::archives m Threads::Threads)
target_link_options(ferrule PRIVATE LINKER:--exclude-libs,ALL)

ferrule_objects(command_objects cli tensorio)
add_library(base_archive STATIC $<TARGET_OBJECTS:runtime_objects>)
add_executable(ferrule_command $<TARGET_OBJECTS:command_objects>)
# The command holds the runtime, and loads the compiler only when it meets a model.
target_link_libraries(ferrule_command PRIVATE base_archive m Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(ferrule_command ferrule)
set_target_properties(ferrule_command PROPERTIES OUTPUT_NAME ferrule)

# Unit tests reach inside, so they link the objects and not the shared libraries.
enable_testing()
file(GLOB test_support CONFIGURE_DEPENDS tests/unit/support/*.c src/tensorio/*.c)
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
