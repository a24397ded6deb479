# cmake -B build -Dgangsched_DIR="$(gangsched config --cmakedir)" && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(host CXX)
find_package(gangsched REQUIRED)
find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_compile_features(host PRIVATE cxx_std_17)
target_link_libraries(host gangsched::gangsched Threads::Threads)
