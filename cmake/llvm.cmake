# Finds LLVM 19 or later through llvm-config, and sets FERRULE_LLVM_INCLUDE_DIR and the link lines
# FERRULE_LLVM_STATIC and FERRULE_LLVM_SHARED.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config)
if(NOT LLVM_CONFIG)
  message(FATAL_ERROR "Ferrule needs LLVM 19 or later. On Debian: apt-get install llvm-19-dev\n"
                      "To build only the runtime, which does not, pass -DFERRULE_COMPILER=OFF")
endif()

function(ask_llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm_config(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "Ferrule needs LLVM 19 or later, and ${LLVM_CONFIG} is ${llvm_version}")
endif()
ask_llvm_config(FERRULE_LLVM_INCLUDE_DIR --includedir)
ask_llvm_config(FERRULE_LLVM_SHARED --link-shared --libfiles)
ask_llvm_config(FERRULE_LLVM_STATIC --link-static --libfiles core analysis passes object x86codegen
                aarch64codegen amdgpucodegen nvptxcodegen irreader)
list(APPEND FERRULE_LLVM_STATIC z zstd stdc++ ${CMAKE_DL_LIBS})
