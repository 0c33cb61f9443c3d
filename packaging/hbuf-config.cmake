# SPDX-License-Identifier: MIT
#
# For find_package(hbuf), which gives the targets hbuf::hbuf and hbuf::hbuf_static.

get_filename_component(_hbuf_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_hbuf_include "${_hbuf_here}/${_hbuf_include}" ABSOLUTE)
get_filename_component(_hbuf_lib "${_hbuf_here}/../.." ABSOLUTE)

if(NOT TARGET hbuf::hbuf)
	add_library(hbuf::hbuf SHARED IMPORTED)
	set_target_properties(hbuf::hbuf PROPERTIES
		IMPORTED_LOCATION "${_hbuf_lib}/libhbuf.so.1"
		IMPORTED_SONAME libhbuf.so.1
		INTERFACE_INCLUDE_DIRECTORIES "${_hbuf_include}")

	add_library(hbuf::hbuf_static STATIC IMPORTED)
	set_target_properties(hbuf::hbuf_static PROPERTIES
		IMPORTED_LOCATION "${_hbuf_lib}/libhbuf.a"
		INTERFACE_INCLUDE_DIRECTORIES "${_hbuf_include}"
		INTERFACE_LINK_LIBRARIES "uring;pthread")
endif()

unset(_hbuf_here)
unset(_hbuf_include)
unset(_hbuf_lib)
