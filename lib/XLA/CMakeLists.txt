# It links programs with the compiler's library, which lies beside it.
add_library(TileFlowXLA SHARED Handler.cpp)
target_link_libraries(TileFlowXLA PRIVATE TileFlowRuntime TileFlowCompiler ${CMAKE_DL_LIBS})
target_compile_options(TileFlowXLA PRIVATE -fexceptions -O2)
target_link_options(TileFlowXLA PRIVATE "LINKER:-z,nodelete" "LINKER:-z,defs")
set_target_properties(TileFlowXLA PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN"
)
tileflow_python_library(TileFlowXLA)
