# cmake -S examples -B build/alarm -DCMAKE_PREFIX_PATH=WHERE_ONNXRUNTIME_IS && cmake --build build/alarm
cmake_minimum_required(VERSION 3.18)
project(alarm C)

find_path(ONNXRUNTIME_HEADERS onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(alarm alarm.c)
target_include_directories(alarm PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(alarm PRIVATE ${ONNXRUNTIME_LIBRARY})
