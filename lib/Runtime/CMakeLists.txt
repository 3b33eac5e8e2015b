find_package(Threads REQUIRED)

add_library(TileFlowRuntime SHARED
  BFloat16.cpp
  Call.cpp
  Exchanges.cpp
  HostCall.cpp
  Runtime.cpp
  CPU/CPUCall.cpp
  CPU/ThreadPool.cpp
  CUDA/Batch.cpp
  CUDA/CUDACall.cpp
  CUDA/Device.cpp
  CUDA/DeviceAPI.cpp
  CUDA/Driver.cpp
  CUDA/GraphCache.cpp
  CUDA/LoadedKernel.cpp
  CUDA/Occupancy.cpp
  Libraries/CUDABackend.cpp
  Libraries/Gemm.cpp
  Libraries/HostBackend.cpp
  Libraries/Libraries.cpp
  Libraries/Loader.cpp
  Simulator/Fiber.cpp
  Simulator/Launch.cpp
  Simulator/Memory.cpp
  Simulator/Races.cpp
  Simulator/SimulatorCall.cpp
  Simulator/Traffic.cpp
)

target_compile_features(TileFlowRuntime PRIVATE cxx_std_17)
target_include_directories(TileFlowRuntime
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
)
set_target_properties(TileFlowRuntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
)

# The runtime turns std::bad_alloc into a status, and its speed is the speed of
# every program, however the compiler is built.
target_compile_options(TileFlowRuntime PRIVATE -fexceptions -O2)

# Compiled programs find libm, libmvec and libgcc's float16 conversions through
# this library. Its workers are never joined, so it must never be unloaded.
target_link_libraries(TileFlowRuntime PRIVATE
  Threads::Threads
  ${CMAKE_DL_LIBS}
  "-Wl,--push-state,--no-as-needed,-lm,-lmvec,-lgcc_s,--pop-state"
)
target_link_options(TileFlowRuntime PRIVATE "LINKER:-z,nodelete" "LINKER:-z,defs")
