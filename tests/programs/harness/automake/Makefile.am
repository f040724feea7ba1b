SUBDIRS = . parallel serial

# With a library of the build, `probe` is a script of libtool's, which execs the program.
lib_LTLIBRARIES = libprobe.la
libprobe_la_SOURCES = probe.c
check_PROGRAMS = probe
probe_SOURCES =
probe_LDADD = libprobe.la

TESTS = probe
AM_TESTS_ENVIRONMENT = export LETTER=a;
