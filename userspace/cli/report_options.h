/*
 * The table of `report`'s options. `cover` takes them too, `who` takes those that say where things
 * are, and the options file may hold any of them. A new option is one row here, and the member of
 * `struct reporting` that the row names.
 */
#pragma once

/* How an option's value is checked and stored, and the type of its member. */
enum report_value {
	REPORT_FLAG,	 /* bool; the option takes no value */
	REPORT_TEXT,	 /* const char *, as it was written */
	REPORT_PATH,	 /* const char *; in the options file, a relative one starts there */
	REPORT_OUTPUT,	 /* the same, and "-" is standard output */
	REPORT_PERCENT,	 /* struct threshold */
	REPORT_WORDS,	 /* struct word_list, from here on: the option can be repeated */
	REPORT_PATHS,	 /* each like REPORT_PATH */
	REPORT_PATTERNS, /* each for path_rules.h */
	REPORT_MAPS,	 /* each OLD=NEW */
};

/* A row is X(name, kind of value, member, its line of the help). */
/* clang-format off */
#define REPORT_OWN_OPTIONS(X) \
	X("lcov", REPORT_OUTPUT, options.lcov, \
	  "  --lcov FILE           write one lcov tracefile; - is standard output\n") \
	X("lcov-relative", REPORT_FLAG, options.lcov_is_relative, \
	  "  --lcov-relative       give its paths from the project's root\n") \
	X("cobertura", REPORT_OUTPUT, options.cobertura, \
	  "  --cobertura FILE      write Cobertura XML, for GitLab or Jenkins\n") \
	X("sonar", REPORT_OUTPUT, options.sonar, \
	  "  --sonar FILE          write SonarQube's generic coverage XML\n") \
	X("markdown", REPORT_OUTPUT, options.markdown, \
	  "  --markdown FILE       write a summary that fits a pull request's comment\n") \
	X("html", REPORT_PATH, options.html, \
	  "  --html DIR            write an HTML report that works offline\n") \
	X("profdata", REPORT_OUTPUT, options.profdata, \
	  "  --profdata FILE       write an indexed LLVM profile, for -fprofile-use\n") \
	X("json", REPORT_FLAG, options.json, \
	  "  --json                print the summary as JSON\n") \
	X("fail-under", REPORT_PERCENT, thresholds[COVERAGE_LINE], \
	  "  --fail-under PERCENT  fail if fewer of the lines ran\n") \
	X("fail-under-lines", REPORT_PERCENT, thresholds[COVERAGE_LINE], \
	  "  --fail-under-lines PERCENT      the same\n") \
	X("fail-under-functions", REPORT_PERCENT, thresholds[COVERAGE_FUNCTION], \
	  "  --fail-under-functions PERCENT  fail if fewer of the functions ran\n") \
	X("fail-under-branches", REPORT_PERCENT, thresholds[COVERAGE_BRANCH], \
	  "  --fail-under-branches PERCENT   fail if fewer of the branches were taken\n") \
	X("fail-under-regions", REPORT_PERCENT, thresholds[COVERAGE_REGION], \
	  "  --fail-under-regions PERCENT    fail if fewer of the regions ran\n") \
	X("fail-under-mcdc", REPORT_PERCENT, thresholds[COVERAGE_CONDITION], \
	  "  --fail-under-mcdc PERCENT       fail if fewer of the conditions meet MC/DC\n") \
	X("diff", REPORT_TEXT, options.diff, \
	  "  --diff REV            count only what changed since REV, or in a diff file\n") \
	X("base", REPORT_PATH, options.base, \
	  "  --base DIR            show what was gained and lost since the run in DIR\n") \
	X("label", REPORT_WORDS, options.labels, \
	  "  --label NAME          count only this label; can be repeated\n") \
	X("include", REPORT_PATTERNS, options.paths.includes, \
	  "  --include PATTERN     report only sources that match; can be repeated\n") \
	X("exclude", REPORT_PATTERNS, options.paths.excludes, \
	  "  --exclude PATTERN     leave out sources that match; can be repeated\n") \
	X("object", REPORT_PATHS, options.objects, \
	  "  --object PATH         count code that never ran: a build directory, program,\n" \
	  "                        library, .o, .a, .rlib or .gcno; can be repeated\n") \
	X("no-markers", REPORT_FLAG, options.paths.no_markers, \
	  "  --no-markers          ignore LCOV_EXCL_* and GCOVR_EXCL_* in the sources\n") \
	X("exception-branches", REPORT_FLAG, options.paths.exception_branches, \
	  "  --exception-branches  keep the branches that GCC makes for exceptions\n") \
	X("cargo-tests", REPORT_FLAG, options.paths.cargo_tests, \
	  "  --cargo-tests         keep Cargo's tests, examples, benches and build scripts\n")

/* Apart from the others, because `cover` has --strict from collecting.h. */
#define REPORT_STRICT_OPTION(X) \
	X("strict", REPORT_FLAG, strict, \
	  "  --strict              fail if a run is incomplete\n")

/* Those that `who` takes too. */
#define REPORT_PLACE_OPTIONS(X) \
	X("config", REPORT_PATH, config, \
	  "  --config FILE         read options from FILE, instead of profkeep.conf\n") \
	X("no-config", REPORT_FLAG, no_config, \
	  "  --no-config           read no file of options\n") \
	X("root", REPORT_PATH, options.root, \
	  "  --root DIR            the project's root (default: where profkeep.conf or .git is)\n") \
	X("binaries", REPORT_PATHS, options.binary_folders, \
	  "  --binaries DIR        look under DIR for binaries and .gcno files\n") \
	X("path-map", REPORT_MAPS, options.paths.maps, \
	  "  --path-map OLD=NEW    find sources and binaries of OLD under NEW\n") \
	X("ignore-missing", REPORT_FLAG, options.ignore_missing, \
	  "  --ignore-missing      leave out modules that need a binary that is gone\n")
/* clang-format on */

#define REPORT_ALL_OPTIONS(X) REPORT_OWN_OPTIONS(X) REPORT_STRICT_OPTION(X) REPORT_PLACE_OPTIONS(X)
