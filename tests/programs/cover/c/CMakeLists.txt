cmake_minimum_required(VERSION 3.13)
project(parts C)

include(CheckCSourceRuns)
check_c_source_runs("int main(void) { return 0; }" RUNS)

add_library(twice SHARED twice.c)
add_library(idle STATIC idle.c)
add_executable(check main.c)
target_link_libraries(check twice)

enable_testing()
add_test(NAME check COMMAND check)
