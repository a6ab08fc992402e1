# Everything native except the Python bindings. Sets SHORTLIST_OBJECTS, to be linked in that order.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
if(NOT XSIMD_INCLUDE_DIR)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE XSIMD_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

# Lowest first, as in simd/level.hpp.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels baseline avx2 avx512)
  set(flags_baseline -msse4.2 -mpopcnt)
  set(flags_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
                   -mavx512ifma -mavx512vbmi -mavx512vbmi2 -mavx512vnni -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(levels baseline dotprod)
  set(flags_baseline -march=armv8-a+crc)
  set(flags_dotprod -march=armv8.2-a+dotprod)
else()
  message(FATAL_ERROR "shortlist runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_library(shortlist_options INTERFACE)
target_include_directories(shortlist_options INTERFACE "${CMAKE_CURRENT_LIST_DIR}")
target_include_directories(shortlist_options SYSTEM INTERFACE "${XSIMD_INCLUDE_DIR}")
target_compile_options(shortlist_options INTERFACE
                       -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno)
# GCC 12 reports the deliberately undefined vectors inside its own AVX-512 headers.
target_compile_options(shortlist_options INTERFACE
                       "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
target_link_libraries(shortlist_options INTERFACE Threads::Threads)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/kernels/*.cpp")
file(GLOB_RECURSE common_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
list(FILTER common_sources EXCLUDE REGEX "/cpp/(kernels|bindings)/")

add_library(shortlist_common OBJECT ${common_sources})
target_compile_options(shortlist_common PRIVATE ${flags_baseline})
target_link_libraries(shortlist_common PRIVATE shortlist_options)

# The linker keeps the first copy of an inline function. Every object that calls one holds a copy,
# so with the lowest level first no caller can end up in code built for a wider instruction set.
set(SHORTLIST_OBJECTS $<TARGET_OBJECTS:shortlist_common>)
foreach(level IN LISTS levels)
  add_library(shortlist_${level} OBJECT ${kernel_sources})
  target_compile_definitions(shortlist_${level} PRIVATE SHORTLIST_LEVEL=${level})
  target_compile_options(shortlist_${level} PRIVATE ${flags_${level}} ${SHORTLIST_KERNEL_FLAGS})
  target_link_libraries(shortlist_${level} PRIVATE shortlist_options)
  list(APPEND SHORTLIST_OBJECTS $<TARGET_OBJECTS:shortlist_${level}>)
endforeach()
