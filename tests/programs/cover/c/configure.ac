AC_INIT([parts], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CC
AC_PROG_CXX
LT_INIT
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [[
#ifndef __OPTIMIZE__
return 1;
#endif
]])], [], [AC_MSG_ERROR([the answer is not that of -O2])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
