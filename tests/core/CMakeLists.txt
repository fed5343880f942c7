# The last release that conda-forge built for a libstdc++ as old as GCC 12's.
fetch_packages(gtest_package "gtest ==1.14.0")
file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(core_tests ${test_sources})
target_link_libraries(core_tests PRIVATE zerobind_core "${gtest_package}/lib/libgtest.so"
                                         "${gtest_package}/lib/libgtest_main.so")
target_include_directories(core_tests SYSTEM PRIVATE "${gtest_package}/include")
target_compile_definitions(core_tests PRIVATE NVIDIA_LIBRARIES="${CUDA_INCLUDE}/../lib")
target_compile_options(core_tests PRIVATE ${warnings})
