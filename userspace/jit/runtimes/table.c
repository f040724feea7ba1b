/* The table of runtimes. docs/jit.md has what each setting gives. */
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/runtimes/setup.h"
#include "runtime/jvmti/options.h"

/* Ours come first, since the last of two options wins. */
static enum setting_state jvm_switch_on(struct setup *setup)
{
	const char *given = setup_get("JAVA_TOOL_OPTIONS");

	if (strstr(given, JVM_AGENT_NAME) || strstr(given, setup->jvm_options))
		return SETTING_IS_USERS;
	setup_set_joined(setup, "JAVA_TOOL_OPTIONS", setup->jvm_options, " ", given);
	return strstr(setup->jvm_options, JVM_AGENT_NAME) ? SETTING_MADE : SETTING_UNSUPPORTED;
}

/* For a runtime that goes on in silence if it cannot write its perf map. */
static enum setting_state made_for_tmp(void)
{
	return setup_can_create_in("/tmp") ? SETTING_MADE : SETTING_NO_MAP;
}

/* The perf map, since CPython buffers its jitdump and has no lines in it. */
static enum setting_state python_switch_on(struct setup *setup)
{
	/* The setting would switch CPython's experimental JIT off, with a warning. */
	bool wants_jit = *setup_get("PYTHON_JIT") && *setup_get("PYTHON_JIT") != '0';

	if (getenv("PYTHONPERFSUPPORT") || getenv("PYTHON_PERF_JIT_SUPPORT") || wants_jit)
		return SETTING_IS_USERS;
	if (!setup_can_generate_code())
		return SETTING_UNSUPPORTED;
	setup_set(setup, "PYTHONPERFSUPPORT", "1");
	return made_for_tmp();
}

/* 1 is both files. Only the jitdump names the code that was compiled ahead of time. */
static enum setting_state dotnet_switch_on(struct setup *setup)
{
	if (getenv("DOTNET_PerfMapEnabled") || getenv("COMPlus_PerfMapEnabled"))
		return SETTING_IS_USERS;
	setup_set(setup, "DOTNET_PerfMapEnabled", "1");
	/*
	 * Lists each stub by itself. Otherwise .NET 10 tries to copy a whole block for stubs, meets
	 * memory that it cannot read, and writes nothing more to the jitdump.
	 */
	if (!getenv("DOTNET_PerfMapStubGranularity") && !getenv("COMPlus_PerfMapStubGranularity"))
		setup_set(setup, "DOTNET_PerfMapStubGranularity", "2");
	return made_for_tmp();
}

/* LLVM makes a folder in BASE/.debug/jit for its jitdump, and complains if it cannot. */
static bool can_llvm_dump_in(const char *base)
{
	static const char *const folders[] = {".debug/jit", ".debug", "."};

	for (size_t i = 0; *base && i < ARRAY_SIZE(folders); i++) {
		_cleanup_free_ char *folder = text_format("%s/%s", base, folders[i]);

		if (folder && access(folder, F_OK) == 0)
			return setup_can_dump_in(folder);
	}
	return false;
}

/* The jitdump needs no privilege. gdb's list adds unwind tables, if the probe can read it. */
static enum setting_state julia_switch_on(struct setup *setup)
{
	const char *chosen = getenv("JITDUMPDIR");

	if (!getenv("ENABLE_GDBLISTENER"))
		setup_set(setup, "ENABLE_GDBLISTENER", "1");
	if (getenv("ENABLE_JITPROFILING"))
		return SETTING_IS_USERS;
	if (!can_llvm_dump_in(chosen ? chosen : setup_get("HOME"))) {
		if (chosen || !can_llvm_dump_in("/tmp"))
			return SETTING_UNSUPPORTED;
		setup_set(setup, "JITDUMPDIR", "/tmp");
	}
	setup_set(setup, "ENABLE_JITPROFILING", "1");
	return SETTING_MADE;
}

/* The map, since a Mono before 6.12 exits when it is given --jitdump. */
static enum setting_state mono_switch_on(struct setup *setup)
{
	const char *debug = setup_get("MONO_DEBUG");

	/* Mono gives no unwind tables, and without this option its code has no frame pointers. */
	if (setup->wants_stacks && !strstr(debug, "disable_omit_fp"))
		setup_set_joined(setup, "MONO_DEBUG", debug, ",", "disable_omit_fp");
	if (strstr(setup_get("MONO_ENV_OPTIONS"), "--jitmap"))
		return SETTING_IS_USERS;
	setup_append(setup, "MONO_ENV_OPTIONS", "--jitmap");
	return made_for_tmp();
}

static enum setting_state library_switch_on(struct setup *setup)
{
	const char *given = setup_get("PROFKEEP_JIT");

	if (text_starts_with(given, "dump,"))
		return SETTING_IS_USERS;
	setup_set_joined(setup, "PROFKEEP_JIT", "dump,", "", given);
	return SETTING_MADE;
}

const struct runtime runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NODE] =
		{
			.name = "node",
			.files = {"node", "nodejs", "node-[0-9]*", "libnode.so*", "electron"},
			.switch_on = node_switch_on,
			.has_map = true,
			.asks_for_map = {"--perf-basic-prof", "--perf_basic_prof"},
			.map_start = "Builtin:",
			.for_names = "start it with NODE_OPTIONS='--perf-prof --perf-basic-prof'",
			.has_lines_in_dump = true,
			.keeps_frame_pointers = true,
			.about_lines =
				"V8 gives none for its interpreter, stubs and regular expressions",
			.risk = "with its setting, node needs a writable working directory",
		},
	[RUNTIME_JVM] =
		{
			.name = "the JVM",
			.files = {"libjvm.so"},
			.switch_on = jvm_switch_on,
			.for_names = "attach to it with -p, without -XX:+DisableAttachMechanism",
			.about_lines = "its interpreter and stubs have none",
			.about_attached_lines =
				"its interpreter and stubs have none; code from before an "
				"attach needs "
				"-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
			.about_stacks = "it needs -XX:+PreserveFramePointer",
			.keeps_frame_pointers = true,
			.risk = "with its setting, a JVM must be able to load profkeep's agent",
		},
	[RUNTIME_DOTNET] =
		{
			.name = ".NET",
			.files = {"libcoreclr.so", "System.Private.CoreLib.dll"},
			.switch_on = dotnet_switch_on,
			.has_map = true,
			.asks_for_map = {"PerfMapEnabled"},
			.for_names = "start it with DOTNET_PerfMapEnabled=1 "
				     "DOTNET_PerfMapStubGranularity=2",
			.about_lines = "it gives perf none",
			.keeps_frame_pointers = true,
		},
	[RUNTIME_JULIA] =
		{
			.name = "Julia",
			.files = {"libjulia*.so*"},
			.switch_on = julia_switch_on,
			.for_names = "start it with ENABLE_JITPROFILING=1 ENABLE_GDBLISTENER=1",
			.talks_to_gdb = true,
			.keeps_frame_pointers = true,
		},
	[RUNTIME_ERLANG] =
		{
			.name = "Erlang",
			.files = {"beam.smp", "beam.*.smp"},
			.switch_on = erlang_switch_on,
			.has_map = true,
			.asks_for_map = {"JPperf"},
			.copies_flags = true,
			.for_names = "start it with ERL_FLAGS='+JPperf true'",
			.has_lines_in_dump = true,
			.keeps_frame_pointers = true,
			.about_lines = "it gives none for its shared routines",
			.about_stacks = "use -g, and OTP 25 or later with +JPperf true",
		},
	[RUNTIME_MONO] =
		{
			.name = "Mono",
			.files = {"mono", "mono-sgen", "mono-boehm"},
			.switch_on = mono_switch_on,
			.has_map = true,
			.asks_for_map = {"--jitmap"},
			.for_names = "start it with MONO_ENV_OPTIONS=--jitmap",
			.keeps_frame_pointers = true,
			.about_stacks = "start it with MONO_DEBUG=disable_omit_fp",
			.skips_callers = true,
			.about_lines = "it gives perf none",
		},
	[RUNTIME_POSTGRESQL] =
		{
			.name = "PostgreSQL",
			.files = {"postgres", "llvmjit.so"},
			.for_names = "connect as a superuser with "
				     "PGOPTIONS='-c jit_debugging_support=on', or put "
				     "`jit_debugging_support = on` in postgresql.conf, reload and "
				     "reconnect",
			.talks_to_gdb = true,
			.about_lines = "its generated code has no source",
			.skips_callers = true,
		},
	[RUNTIME_PHP] =
		{
			.name = "PHP",
			.files = {"php", "php[0-9-]*", "libphp*.so"},
			.for_names = "start it with -d opcache.jit_debug=0x10",
			.about_lines = "it gives perf none",
		},
	[RUNTIME_RUBY] =
		{
			.name = "Ruby",
			.files = {"ruby", "ruby[0-9]*", "libruby*.so*"},
			.for_names = "start Ruby 3.3 or later with --yjit-perf",
			.about_lines = "it gives perf none",
		},
	[RUNTIME_LUAJIT] =
		{
			.name = "LuaJIT",
			.files = {"luajit*", "libluajit*.so*"},
			.for_names = "build it with XCFLAGS=-DLUAJIT_USE_PERFTOOLS",
			.about_lines = "the name of each trace has its first line",
		},
	[RUNTIME_WASMTIME] =
		{
			.name = "Wasmtime",
			.files = {"wasmtime"},
			.for_names = "start it with --profile=jitdump",
		},
	[RUNTIME_LLVM] =
		{
			.name = "LLVM's JIT",
			.files = {"libLLVM*.so*", "libllvmlite.so", "lli", "lli-[0-9]*"},
			.for_names = "the program must register LLVM's listener for gdb or perf",
			.talks_to_gdb = true,
			.about_lines = "compile its input with debug information (-g)",
			.skips_callers = true,
		},
	[RUNTIME_PYTHON] =
		{
			.name = "Python",
			.files = {"python3.1[2-9]*", "libpython3.1[2-9]*", "*.cpython-31[2-9]*.so"},
			.switch_on = python_switch_on,
			.has_map = true,
			.asks_for_map = {"-X perf", "-Xperf", "PYTHONPERFSUPPORT"},
			.map_start = "py::",
			.for_names = "start it with PYTHONPERFSUPPORT=1",
			.is_interpreter = true,
			.risk = "with its setting, Python cannot recurse as deep",
		},
	[RUNTIME_OLD_PYTHON] =
		{
			.name = "Python",
			.files = {"python[23].[0-9]*", "libpython[23].[0-9]*"},
			.is_interpreter = true,
			.for_names = "perf can show them from Python 3.12 on",
		},
	[RUNTIME_OTHER] =
		{
			.name = "other code",
			.switch_on = library_switch_on,
			.for_names = "have the JIT write a perf map or a jitdump, or talk to gdb",
			.talks_to_gdb = true,
		},
};

bool runtime_is_among(enum runtime_id id, const struct buffer *paths)
{
	const struct runtime *runtime = &runtimes[id];

	BUFFER_FOR_EACH_STRING(path, paths) {
		const char *name = path_base_name(path);

		for (size_t i = 0; i < ARRAY_SIZE(runtime->files) && runtime->files[i]; i++)
			if (fnmatch(runtime->files[i], name, 0) == 0)
				return true;
	}
	return false;
}

enum runtime_id runtime_recognise(const struct buffer *paths)
{
	enum runtime_id id = 0;

	while (id < RUNTIME_OTHER && !runtime_is_among(id, paths))
		id++;
	return id;
}
