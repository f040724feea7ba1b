// Calls one function or another, by the number of its arguments.
namespace box
{
template <class T> struct Stack {
	T top{};

	void push(T item)
	{
		top = item;
	}
};

int size(int x)
{
	return x;
}

int size(const char *text)
{
	return *text;
}
} // namespace box

int main(int argc, char **argv)
{
	auto twice = [](int x) {
		return 2 * x; // lambda
	};

	if (argc == 1)
		box::Stack<int>().push(box::size(1));
	else if (argc == 2)
		box::Stack<char>().push(box::size(argv[1]));
	else
		twice(argc);
	return 0;
}
