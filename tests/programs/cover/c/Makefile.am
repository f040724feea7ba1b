lib_LTLIBRARIES = libparts.la
libparts_la_SOURCES = twice.c name.cc
libparts_la_LDFLAGS = -Wl,--no-undefined
noinst_LIBRARIES = libidle.a
libidle_a_SOURCES = idle.c
check_PROGRAMS = main
main_LDADD = libparts.la
TESTS = main
