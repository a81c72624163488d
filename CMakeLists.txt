cmake_minimum_required(VERSION 3.20)
# Floating-point std::to_chars needs this release. A newer one from the environment stands.
if(CMAKE_HOST_APPLE AND "$ENV{MACOSX_DEPLOYMENT_TARGET}" VERSION_LESS 13.3)
  set(CMAKE_OSX_DEPLOYMENT_TARGET 13.3 CACHE STRING "The oldest macOS to run on")
endif()
project(sigmafit LANGUAGES CXX)

option(SIGMAFIT_PYTHON "Build the Python extension" ON)
option(SIGMAFIT_TESTS "Build the C++ test program" OFF)
option(SIGMAFIT_BY_FOLDER "Compile each folder as one unit" ON)
option(SIGMAFIT_FUZZERS "Build the libFuzzer programs, which need Clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

# Double-double arithmetic needs every operation rounded exactly as written.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi)
include_directories(cpp)
if(SIGMAFIT_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# A folder's files as one unit share their templates' instances, which halves the time of a build.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SIGMAFIT_BY_FOLDER} UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/(bindings|kernels)/")
add_library(sigmafit_core STATIC ${core_sources} cpp/kernels/dispatch.cpp)
find_package(Threads REQUIRED)
target_link_libraries(sigmafit_core PUBLIC Threads::Threads)
compile_by_folder(sigmafit_core ${core_sources})
# Parsing these again for each unit would slow the build.
target_precompile_headers(sigmafit_core PRIVATE
  <algorithm> <chrono> <cmath> <functional> <map> <memory> <numeric> <shared_mutex> <span> <vector>)

file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/kernels/*/entry.cpp)
# Compiles the kernels for an instruction set. Further arguments are compiler flags.
function(add_kernel name lanes has_fma)
  add_library(kernel_${name} OBJECT cpp/kernels/target.cpp ${kernel_sources})
  target_compile_definitions(kernel_${name} PRIVATE
    SIGMAFIT_TARGET=${name} SIGMAFIT_LANES=${lanes} SIGMAFIT_FMA=${has_fma}
    SIGMAFIT_KERNEL_SYMBOL=${name}_kernel SIGMAFIT_KERNEL_NAME="${name}")
  target_compile_options(kernel_${name} PRIVATE -fno-trapping-math ${ARGN})
  target_sources(sigmafit_core PRIVATE $<TARGET_OBJECTS:kernel_${name}>)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SIGMAFIT_X86_64)
check_cxx_symbol_exists(__aarch64__ "" SIGMAFIT_AARCH64)
add_kernel(portable 2 0)
if(SIGMAFIT_X86_64)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpclmul)
  add_kernel(avx2 4 1 ${avx2_flags})
  add_kernel(avx512 8 1 ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
elseif(SIGMAFIT_AARCH64)
  add_kernel(neon 2 1)
endif()

if(SIGMAFIT_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core ${binding_sources})
  target_link_libraries(_core PRIVATE sigmafit_core)
  compile_by_folder(_core ${binding_sources})
  install(TARGETS _core DESTINATION sigmafit)
endif()

if(SIGMAFIT_TESTS)
  add_executable(core_tests tests/native/core_tests.cpp tests/native/model_tests.cpp)
  target_link_libraries(core_tests PRIVATE sigmafit_core)
endif()

if(SIGMAFIT_FUZZERS)
  foreach(name csv rows saved)
    add_executable(fuzz_${name} tests/native/fuzz_${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE sigmafit_core -fsanitize=fuzzer)
  endforeach()
endif()
