# What C and C++ programs need: the library, its headers, and files for find_package and pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(external "${CMAKE_INSTALL_INCLUDEDIR}/zerobind/external")
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/zerobind")

install(TARGETS zerobind EXPORT zerobind INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" "${external}")
install(DIRECTORY include/zerobind TYPE INCLUDE)
install(DIRECTORY "${DLPACK_INCLUDE}/dlpack" DESTINATION "${external}")

install(EXPORT zerobind NAMESPACE zerobind:: FILE zerobindConfig.cmake DESTINATION "${package}")
write_basic_package_version_file(zerobindConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_BINARY_DIR}/zerobindConfigVersion.cmake" DESTINATION "${package}")

file(RELATIVE_PATH prefix_from_pkgconfig "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" /)
configure_file(cmake/zerobind.pc.in zerobind.pc @ONLY)
install(FILES "${CMAKE_BINARY_DIR}/zerobind.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
