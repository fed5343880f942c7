# Headers, and one static library. ONNX Runtime and CUDA themselves are loaded at run time.

# Installs conda-forge packages under the build folder, once for each list of specs, and sets `prefix`.
function(fetch_packages prefix)
  string(MD5 key "${ARGN}")
  set(folder "${CMAKE_BINARY_DIR}/packages/${key}")
  if(NOT EXISTS "${folder}/complete")
    message(STATUS "Fetching ${ARGN}")
    execute_process(COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch_packages.py" "${folder}"
                            ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
    file(TOUCH "${folder}/complete")
  endif()
  set(${prefix} "${folder}" PARENT_SCOPE)
endfunction()

# Sets `folders` to where a Python package is installed.
function(locate_python_package folders name)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(*u.find_spec('${name}').submodule_search_locations, sep=';')"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${folders} "${found}" PARENT_SCOPE)
endfunction()

# upb is protobuf's C runtime. It is small and static, so it cannot clash with another protobuf in the process.
fetch_packages(packages "libprotobuf ==6.33.5" "dlpack ==1.3")
set(DLPACK_INCLUDE "${packages}/include")

find_path(ORT_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ORT_INCLUDE)
  file(STRINGS "${ORT_INCLUDE}/onnxruntime_c_api.h" has_wanted_api REGEX "define ORT_API_VERSION 24$")
endif()
if(NOT has_wanted_api)
  fetch_packages(ort_package "onnxruntime-cpp ==1.24.2 *cpu")
  set(ORT_INCLUDE "${ort_package}/include/onnxruntime/core/session")
endif()

locate_python_package(nvidia_wheels nvidia)
find_path(CUDA_INCLUDE cuda.h PATHS ${nvidia_wheels} PATH_SUFFIXES cu13/include NO_DEFAULT_PATH NO_CACHE REQUIRED)

locate_python_package(onnx_package onnx)
set(schema "${CMAKE_BINARY_DIR}/schema")
file(MAKE_DIRECTORY "${schema}")
add_custom_command(
  OUTPUT "${schema}/onnx/onnx-ml.upb.h" "${schema}/onnx/onnx-ml.upb_minitable.c"
  COMMAND "${packages}/bin/protoc" -I "${onnx_package}/.." "--plugin=${packages}/bin/protoc-gen-upb"
          "--plugin=${packages}/bin/protoc-gen-upb_minitable" "--upb_out=${schema}" "--upb_minitable_out=${schema}"
          onnx/onnx-ml.proto
  VERBATIM)
add_library(onnx_schema STATIC "${schema}/onnx/onnx-ml.upb_minitable.c")
target_include_directories(onnx_schema SYSTEM PUBLIC "${schema}" "${packages}/include")
target_link_libraries(onnx_schema PUBLIC "${packages}/lib/libupb.a")
