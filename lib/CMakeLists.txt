add_subdirectory(Runtime)
tileflow_python_library(TileFlowRuntime)

# The compiler is built once, and linked against the shared MLIR by the tools
# and against the static one for Python.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  Dialect/*.cpp Analysis/*.cpp Transforms/*.cpp Conversion/*.cpp Target/*.cpp Driver/*.cpp)
add_library(TileFlow STATIC ${sources})
target_link_libraries(TileFlow PUBLIC TileFlowHeaders)
target_precompile_headers(TileFlow PRIVATE Precompiled.h)
