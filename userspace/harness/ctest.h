/*
 * Making ctest read its hook.
 *
 * ctest has no option or variable that loads a script, and its launcher is fixed when the project
 * is configured. But the CTestTestfile.cmake files, in which it finds the tests, are scripts. So
 * those that CMake generated get a few lines at their top, which include hooks/ctest.cmake while
 * HOOKS_VARIABLE is set, and otherwise do nothing.
 *
 * CMake writes the files anew whenever it configures. So the lines are added as late as possible:
 * at each start of ctest or of a build tool. shim.h and hooks/gnu.make see to that.
 */
#pragma once

/*
 * Adds the lines in the build trees that `command` is about to use, if it is a call of ctest, cmake
 * or ninja and tests are being named. Warns of a file that it cannot change.
 */
void ctest_hook_for_command(char *const *command);
/* The same for `directory` and those below it, if it is part of a build tree. */
void ctest_hook_tree(const char *directory);
