cmake_minimum_required(VERSION 3.20)
project(shortlist LANGUAGES CXX)

include(cpp/core.cmake)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
# NO_EXTRAS: link-time optimisation would move code between instruction sets.
pybind11_add_module(_native NO_EXTRAS ${binding_sources} ${SHORTLIST_OBJECTS})
target_link_libraries(_native PRIVATE shortlist_options)
# Sanitized builds name no configuration. Optimising their bindings would take minutes.
set_source_files_properties(${binding_sources} PROPERTIES COMPILE_OPTIONS $<IF:$<CONFIG:>,-O0,-O2>)
install(TARGETS _native DESTINATION shortlist)
