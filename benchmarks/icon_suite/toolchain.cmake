# GridTools looks for MPI, which no stencil needs, and fails if it is installed without headers.
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
