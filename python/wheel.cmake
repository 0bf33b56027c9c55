# What goes into the wheel. Everything lies in the package's folder and finds the rest there.
set(binaries _runtime _compiler ferrule_runtime ferrule ferrule_command ferrule_run)
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${binaries} DESTINATION ferrule COMPONENT python)
install(FILES ferrule_command.py DESTINATION . COMPONENT python)

# The compiler's libraries come along, with their licences where Debian keeps them, apart from those
# that every manylinux system has.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:ferrule> RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|z|gcc_s|stdc\\+\\+)\\.so")
  foreach(library ${needed})
    get_filename_component(name ${library} NAME)
    get_filename_component(real ${library} REALPATH)
    file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/ferrule RENAME ${name})
  endforeach()
  file(GLOB notices /usr/share/doc/libjansson-dev/copyright /usr/share/doc/libzstd-dev/copyright
       /usr/share/doc/libxxhash-dev/copyright /usr/share/doc/llvm-*-dev/copyright)
  foreach(notice ${notices})
    string(REGEX REPLACE ".*/doc/(.*)-dev/.*" "\\1.txt" name ${notice})
    file(INSTALL ${notice} DESTINATION ${CMAKE_INSTALL_PREFIX}/ferrule/licenses RENAME ${name})
  endforeach()
]] COMPONENT python)
