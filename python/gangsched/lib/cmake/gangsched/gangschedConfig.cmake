# For find_package(gangsched), which then has the target gangsched::gangsched.
if(NOT TARGET gangsched::gangsched)
  get_filename_component(_gangsched "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  if(APPLE)
    set(_gangsched_name libgangsched.1.dylib)
  else()
    set(_gangsched_name libgangsched.so.1)
  endif()
  add_library(gangsched::gangsched SHARED IMPORTED)
  set_target_properties(gangsched::gangsched PROPERTIES
    IMPORTED_LOCATION "${_gangsched}/lib/${_gangsched_name}"
    INTERFACE_INCLUDE_DIRECTORIES "${_gangsched}/include")
endif()
