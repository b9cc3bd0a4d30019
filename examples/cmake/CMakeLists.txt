# cmake -G Ninja -S examples/cmake -B build -DCMAKE_BUILD_TYPE=Release \
#     -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
# cmake --build build
cmake_minimum_required(VERSION 3.20)
project(primes C CXX)

# These are all that phid needs, and the project still builds without it.
find_program(PHID phid)
if(PHID)
  set(CMAKE_C_COMPILER_LAUNCHER "${PHID}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${PHID}")
endif()

add_executable(primes main.cc primes.c)
