# What goes into the wheel. Everything lies in the package's folder and finds the rest there.
set(binaries _runtime _compiler ferrule_runtime ferrule ferrule_command ferrule_run)
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${binaries} DESTINATION ferrule COMPONENT python)
install(FILES ferrule_command.py DESTINATION . COMPONENT python)

# The compiler's libraries come along, apart from those that every manylinux system has.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:ferrule> RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|z|gcc_s|stdc\\+\\+)\\.so")
  foreach(library ${needed})
    get_filename_component(name ${library} NAME)
    get_filename_component(real ${library} REALPATH)
    file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/ferrule RENAME ${name})
  endforeach()
]] COMPONENT python)

# The licences of all that is bundled or linked in, where Debian keeps them.
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
foreach(name libdlpack libjansson libxxhash libzstd llvm-${llvm_major})
  install(FILES /usr/share/doc/${name}-dev/copyright DESTINATION ferrule/licenses
          RENAME ${name}.txt COMPONENT python OPTIONAL)
endforeach()
