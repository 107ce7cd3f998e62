cmake_minimum_required(VERSION 3.13)
project(program C)

find_package(Plait 1.0 REQUIRED COMPONENTS static)
add_executable(wholly program.c)
target_link_libraries(wholly Plait::static -static)
add_executable(partly program.c)
target_link_libraries(partly Plait::plait)
