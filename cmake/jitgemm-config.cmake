# find_package(jitgemm) gives jitgemm::jitgemm, the shared library. The component `static` adds jitgemm::static, which
# needs SQLite's development files.
include(${CMAKE_CURRENT_LIST_DIR}/jitgemm-shared.cmake)

foreach(jitgemm_component IN LISTS jitgemm_FIND_COMPONENTS)
  if(jitgemm_component STREQUAL "static")
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
    find_dependency(SQLite3)
    include(${CMAKE_CURRENT_LIST_DIR}/jitgemm-static.cmake)
    set(jitgemm_static_FOUND TRUE)
  elseif(jitgemm_FIND_REQUIRED_${jitgemm_component})
    set(jitgemm_FOUND FALSE)
    set(jitgemm_NOT_FOUND_MESSAGE "jitgemm has no component ${jitgemm_component}: its only one is static")
  endif()
endforeach()
