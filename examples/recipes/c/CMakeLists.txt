cmake_minimum_required(VERSION 3.13)
project(squares C)

add_executable(check check.c server.c)

enable_testing()
add_test(NAME unit COMMAND check unit)
add_test(NAME server COMMAND check server)
