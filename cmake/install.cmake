# What `cmake --install` copies. No installed file holds the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/staged)
file(MAKE_DIRECTORY ${staged})

# Installs a library as the CMake target ferrule::NAME.
function(install_library library name)
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(ferrule::${name} ALIAS ${library})
  install(TARGETS ${library} EXPORT ferrule-targets)
endfunction()

function(install_pkg_config package library description)
  file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/ferrule.pc.in ${staged}/${package}.pc @ONLY)
  install(FILES ${staged}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Installs what a program prints, given the arguments after `file`, as that file in `folder`.
function(install_output program folder file)
  string(JOIN "\" \"" words ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}> ${ARGN})
  install(CODE "execute_process(COMMAND \"${words}\" OUTPUT_FILE \"${staged}/${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${staged}/${file} DESTINATION ${folder})
endfunction()

# A program writes its own manual page and completions, so one that cannot run here has none.
function(install_program program)
  install(TARGETS ${program})
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
  endif()
  get_target_property(name ${program} OUTPUT_NAME)
  set(data ${CMAKE_INSTALL_DATADIR})
  install_output(${program} ${CMAKE_INSTALL_MANDIR}/man1 ${name}.1 manual)
  install_output(${program} ${data}/bash-completion/completions ${name} completion bash)
  install_output(${program} ${data}/zsh/site-functions _${name} completion zsh)
  install_output(${program} ${data}/fish/vendor_completions.d ${name}.fish completion fish)
endfunction()

install_library(ferrule_runtime runtime)
install_library(ferrule_runtime_static runtime_static)
install_pkg_config(ferrule-runtime ferrule_runtime "Loads and runs compiled models")
install_program(ferrule_run)
install(DIRECTORY include/ferrule TYPE INCLUDE PATTERN compiler.h EXCLUDE)
install(FILES LICENSE TYPE DOC)

if(FERRULE_COMPILER)
  install_library(ferrule compiler)
  install_pkg_config(ferrule ferrule "Compiles trained models to native code, and runs them")
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(ferrule_command PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  install_program(ferrule_command)
  install(FILES include/ferrule/compiler.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ferrule)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
write_basic_package_version_file(${staged}/ferrule-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(EXPORT ferrule-targets NAMESPACE ferrule:: DESTINATION ${package_folder})
install(FILES cmake/ferrule-config.cmake ${staged}/ferrule-config-version.cmake
        DESTINATION ${package_folder})
