# The last release that conda-forge built for a libstdc++ as old as GCC 12's.
fetch_packages(gtest_package "gtest ==1.14.0")
file(GLOB gtest_libraries "${gtest_package}/lib/libgtest*.so*")
file(COPY ${gtest_libraries} DESTINATION "${programs}")

add_custom_command(OUTPUT "${programs}/models/add_one.onnx" DEPENDS make_models.py VERBATIM
                   COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/make_models.py" "${programs}/models")
add_custom_target(test_models DEPENDS "${programs}/models/add_one.onnx")

# The core's decisions need neither ONNX Runtime nor a GPU. The API's tests run models, on either device.
foreach(suite core api)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE zerobind_core "${programs}/libgtest.so" "${programs}/libgtest_main.so")
  target_include_directories(${suite}_tests SYSTEM PRIVATE "${gtest_package}/include")
  target_compile_options(${suite}_tests PRIVATE ${warnings})
endforeach()
target_include_directories(api_tests PRIVATE api/deepstream)
target_link_options(api_tests PRIVATE LINKER:--wrap=_Znwm)
add_dependencies(api_tests test_models)

add_library(nvtx_recorder MODULE api/nvtx_recorder.c)
target_include_directories(nvtx_recorder SYSTEM PRIVATE "${CUDA_INCLUDE}")

add_executable(fuzz_descriptors fuzz/descriptors.cpp)
target_link_libraries(fuzz_descriptors PRIVATE zerobind_core)
target_compile_options(fuzz_descriptors PRIVATE ${warnings})
add_dependencies(fuzz_descriptors test_models)
if(ZEROBIND_SANITIZE MATCHES fuzzer)
  target_link_options(fuzz_descriptors PRIVATE -fsanitize=fuzzer)
else()
  set_target_properties(fuzz_descriptors PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
