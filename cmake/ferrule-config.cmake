# What find_package(ferrule) reads. It gives the targets ferrule::runtime, ferrule::runtime_static
# and, unless only the runtime was installed, ferrule::compiler. Each is also a component.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/ferrule-targets.cmake)

foreach(component ${ferrule_FIND_COMPONENTS})
  if(TARGET ferrule::${component})
    set(ferrule_${component}_FOUND TRUE)
  elseif(ferrule_FIND_REQUIRED_${component})
    set(ferrule_FOUND FALSE)
    set(ferrule_NOT_FOUND_MESSAGE "This installation of Ferrule has no component '${component}'")
  endif()
endforeach()
