# What is installed, and the packages that CPack makes of it. Nothing installed names its prefix, so it can be moved.

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jitgemm)
foreach(kind shared static)
  install(TARGETS jitgemm_${kind} EXPORT jitgemm-${kind} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT jitgemm-${kind} NAMESPACE jitgemm:: DESTINATION ${config_folder})
endforeach()
install(FILES include/jitgemm.h include/jitgemm_blas.h TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(jitgemm-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/jitgemm-config.cmake ${PROJECT_BINARY_DIR}/jitgemm-config-version.cmake
        DESTINATION ${config_folder})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/jitgemm.pc.in jitgemm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jitgemm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(JITGEMM_BUILD_TOOLS)
  install(TARGETS jitgemm_command)
  install(TARGETS jitgemm_cublas LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# As they lie in the repository, so that the links between them hold.
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples tuning_db TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME jitgemm-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The jitgemm project")
set(CPACK_PACKAGE_DESCRIPTION "The library, its header, the jitgemm command and the cuBLAS preload library.
Running needs NVIDIA's driver, and compiling kernels needs NVRTC 12.4 or later.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libsqlite3-0 (>= 3.31)") # for its SQL; Debian's builds all have JSON
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/triggers)
file(WRITE ${CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA} "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "sqlite3, libsqlite3-dev")
set(CPACK_SOURCE_IGNORE_FILES /\\\\.git /build/)
include(CPack)
