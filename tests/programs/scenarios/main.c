/* The entry of the C programs. The Rust programs have main.rs in its place. */
#include "interpreter.h"

int main(int argc, char **argv)
{
	return interpret(argc, argv);
}
