# Compiler settings, and the functions that declare TileFlow's targets.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A release keeps its assertions. Nearly all compile time is spent inside the
# prebuilt MLIR and LLVM, so more than -O1 would only slow the build.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1")
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-deprecated-declarations -ffunction-sections -fdata-sections)

# The locale is ignored because Python sets one, if there is none, for pip's builds.
find_program(TILEFLOW_CCACHE ccache)
if(TILEFLOW_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=locale,pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${TILEFLOW_CCACHE})
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  if(EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
    add_link_options(--ld-path=${LLVM_TOOLS_BINARY_DIR}/ld.lld)
  endif()
endif()

# tileflow_tablegen(<file.td> <output> <mlir-tblgen option>...)
function(tileflow_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  get_filename_component(directory ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${directory})
  add_custom_command(OUTPUT ${path}
    COMMAND mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed
            -I ${MLIR_INCLUDE_DIRS} -I ${PROJECT_SOURCE_DIR}/include -o ${path}
    DEPENDS ${source} COMMENT "Generating ${output}" VERBATIM)
  set_property(DIRECTORY APPEND PROPERTY TILEFLOW_GENERATED ${path})
endfunction()

# What every file of the compiler is built with.
add_library(TileFlowHeaders INTERFACE)
target_include_directories(TileFlowHeaders INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(TileFlowHeaders SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_compile_options(TileFlowHeaders INTERFACE -fno-exceptions -fvisibility-inlines-hidden)

set(TILEFLOW_PYTHON_LIBRARY_DIR ${PROJECT_SOURCE_DIR}/python/tileflow/lib)
if(TILEFLOW_PYTHON_ONLY)
  set(TILEFLOW_PYTHON_LIBRARY_DIR ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()

# Puts a library where the Python package looks for it, in a checkout and a wheel.
function(tileflow_python_library target)
  install(TARGETS ${target} LIBRARY DESTINATION tileflow/lib COMPONENT python EXCLUDE_FROM_ALL)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TILEFLOW_PYTHON_LIBRARY_DIR})
endfunction()

# tileflow_join_sources(<list> EXCEPT <file>...)
#
# Replaces the files of each folder by one that includes them, so that MLIR's headers are parsed
# once. CMake's own unity files hold absolute paths, with which ccache misses in another checkout.
function(tileflow_join_sources list)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXCEPT)
  set(folders)
  foreach(source ${${list}})
    file(RELATIVE_PATH source ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    if(NOT source IN_LIST arg_EXCEPT)
      cmake_path(GET source PARENT_PATH folder)
      list(APPEND folders ${folder})
      string(APPEND includes_${folder} "#include \"${source}\"\n")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(joined ${arg_EXCEPT})
  foreach(folder ${folders})
    file(CONFIGURE OUTPUT Joined/${folder}.cpp CONTENT "${includes_${folder}}")
    list(APPEND joined ${CMAKE_CURRENT_BINARY_DIR}/Joined/${folder}.cpp)
  endforeach()
  set(${list} ${joined} PARENT_SCOPE)
endfunction()
