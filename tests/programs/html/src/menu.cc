// Each argument runs other lines. The tests find lines by the words in their comments.
#include <cstdio>
#include <cstring>

template <typename Act> static int maybe(bool is_wanted, Act act)
{
	if (is_wanted)
		return act();
	return 0;
}

static int never(int price)
{ // first-missed
	// This line has no code.
	return price * 2;
} // last-missed

int main(int argc, char **argv)
{
	bool is_hot = !std::strcmp(argv[1], "hot");
	int price = maybe(is_hot, [&] {
		std::puts("tea"); // lambda
		return 3;
	});

	if (argc > 2 && is_hot)	     // partial
		return never(price); // second-missed
	if (argc > 3)
		std::puts("too many"); // LCOV_EXCL_LINE
	if (!is_hot)
		std::puts("juice"); // cold
	return 0;
}
