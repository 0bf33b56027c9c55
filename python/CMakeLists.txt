# The Python package. An ordinary build leaves it in build/python, ready for PYTHONPATH; under pip,
# scikit-build-core installs it into a wheel with the libraries and the commands.
if(FERRULE_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
find_path(FERRULE_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT Python_FOUND OR NOT FERRULE_DLPACK_INCLUDE_DIR)
  string(CONCAT lack "the headers of DLPack, and of Python 3.11 or later. "
                     "On Debian: apt-get install libdlpack-dev python3-dev")
  if(SKBUILD)
    message(FATAL_ERROR "Ferrule needs ${lack}")
  endif()
  message(STATUS "The Python package is left out, since it needs ${lack}")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/ferrule)

# There are two, so that loading a module does not load LLVM. Both keep to the stable ABI.
function(ferrule_extension name library)
  list(TRANSFORM ARGN PREPEND native/)
  add_library(${name} MODULE native/binding.c native/parameters.c ${ARGN})
  target_link_libraries(${name} PRIVATE Python::Module ${library})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX .abi3.so
                                           LIBRARY_OUTPUT_DIRECTORY ${package})
endfunction()

ferrule_extension(_runtime ferrule_runtime runtime.c caller.c devices.c memory.c)
target_include_directories(_runtime SYSTEM PRIVATE ${FERRULE_DLPACK_INCLUDE_DIR})
ferrule_extension(_compiler ferrule compiler.c fingerprints.c)

if(SKBUILD)
  include(wheel.cmake)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ferrule
     ferrule/*.py ferrule/*.pyi ferrule/py.typed)
foreach(source ${sources})
  get_filename_component(folder ${package}/${source} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ferrule/${source} ${package}/${source} SYMBOLIC)
endforeach()

# What pip would write from pyproject.toml, so that torch.compile finds the backend here too.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/ferrule.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: ferrule\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
     "[torch_dynamo_backends]\nferrule = ferrule._torch.backend:compile_graph\n")
