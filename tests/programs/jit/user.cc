// The header as C++ sees it.
#include <profkeep/jit.h>

int main()
{
	static const char code[] = "code";
	profkeep_jit_options options{};
	profkeep_jit_function function{};
	profkeep_jit *jit = nullptr;

	options.struct_size = sizeof(options);
	options.flags = PROFKEEP_JIT_DUMP;
	function.struct_size = sizeof(function);
	function.name = "from::cpp(int)";
	function.address = reinterpret_cast<uintptr_t>(code);
	function.size = sizeof(code);
	if (profkeep_jit_open(&options, &jit) || profkeep_jit_register(jit, &function, nullptr))
		return 1;
	profkeep_jit_close(jit);
}
