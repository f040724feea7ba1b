# Read by ctest before it reads a directory's tests; see ctest.h in profkeep's sources.
# It gives each test its own name, in the variable PROFKEEP_TEST.

# Every directory includes this file, and a ctest that is itself part of a test keeps that name.
if(COMMAND _add_test OR NOT "$ENV{PROFKEEP_TEST}" STREQUAL "" OR NOT COMMAND cmake_language)
  return()
endif()

# Once a command is redefined, CMake offers the original with a "_" before its name.
function(add_test name)
  # Passing ${ARGV} on would drop empty arguments, and split those that hold a ";".
  set(call "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND call " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${call})")

  # ctest adds each ENVIRONMENT to those before it, so the project's own is kept.
  string(REPLACE ";" "\\;" value "${name}")
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT "PROFKEEP_TEST=${value}")
endfunction()
