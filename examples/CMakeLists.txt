cmake_minimum_required(VERSION 3.25)
project(zerobind_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(zerobind 0.1 REQUIRED)
endif()

add_executable(c_example c/main.c)
target_link_libraries(c_example PRIVATE zerobind::zerobind)

add_executable(cpp_example cpp/main.cpp)
target_compile_features(cpp_example PRIVATE cxx_std_20)
target_link_libraries(cpp_example PRIVATE zerobind::zerobind)
