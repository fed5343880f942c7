cmake_minimum_required(VERSION 3.25)
project(zerobind VERSION 0.1.0 LANGUAGES C CXX)

option(ZEROBIND_TESTS "Build the C and C++ tests, and treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-unknown-pragmas $<$<BOOL:${ZEROBIND_TESTS}>:-Werror>)

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
include(cmake/Dependencies.cmake)

# NVRTC compiles the kernels at run time, so their source goes into the library.
file(GLOB_RECURSE kernel_files RELATIVE "${PROJECT_SOURCE_DIR}/src" CONFIGURE_DEPENDS src/*.cu src/*.cuh)
foreach(name IN LISTS kernel_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "src/${name}")
  file(READ "src/${name}" contents)
  string(APPEND embedded "SourceFile{\"${name}\", R\"zb(${contents})zb\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/kernel_files.inc @ONLY CONTENT "@embedded@")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(zerobind_core OBJECT ${core_sources})
target_include_directories(zerobind_core PUBLIC include src PRIVATE "${CMAKE_BINARY_DIR}/generated")
target_include_directories(zerobind_core SYSTEM PUBLIC "${CUDA_INCLUDE}" PRIVATE "${ORT_INCLUDE}")
target_compile_definitions(zerobind_core PRIVATE ZEROBIND_VERSION="${PROJECT_VERSION}")
target_compile_options(zerobind_core PRIVATE ${warnings})
target_link_libraries(zerobind_core PUBLIC onnx_schema ${CMAKE_DL_LIBS})

add_library(zerobind SHARED)
target_link_libraries(zerobind PRIVATE zerobind_core)
target_include_directories(zerobind INTERFACE include)
target_include_directories(zerobind SYSTEM INTERFACE "${DLPACK_INCLUDE}")
# Never unloaded, because ONNX Runtime and the driver keep pointers into it.
target_link_options(zerobind PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
                    "LINKER:-z,defs" "LINKER:-z,nodelete")

if(SKBUILD)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.cpp)
  nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${native_sources})
  target_compile_options(_native PRIVATE ${warnings})
  target_link_libraries(_native PRIVATE zerobind)
  set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS _native zerobind LIBRARY DESTINATION zerobind)
endif()

if(ZEROBIND_TESTS)
  add_subdirectory(tests/core)
endif()
