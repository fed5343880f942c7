add_executable(through_zerobind through_zerobind.cpp)
target_link_libraries(through_zerobind PRIVATE zerobind)
target_compile_options(through_zerobind PRIVATE ${warnings})

add_executable(by_hand by_hand.cpp)
target_link_libraries(by_hand PRIVATE zerobind_core)
target_include_directories(by_hand SYSTEM PRIVATE "${ORT_INCLUDE}")
target_compile_options(by_hand PRIVATE ${warnings})
