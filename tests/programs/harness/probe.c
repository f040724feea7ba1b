/* Calls mark_X() for each letter X that it is told, so that a count shows which test it was in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* clang-format off */
#define LETTERS(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) X(n) X(o) X(p)
#define DEFINE(letter) static void mark_##letter(void) {}
#define ADDRESS(letter) mark_##letter,
LETTERS(DEFINE)
static void (*const marks[])(void) = {LETTERS(ADDRESS)};
/* clang-format on */

static void mark(int letter)
{
	marks[letter - 'a']();
}

static void mark_from_file(void)
{
	FILE *file = fopen("letter", "r");

	if (!file)
		exit(1);
	mark(fgetc(file));
	fclose(file);
}

int main(int argc, char **argv)
{
	const char *letter = getenv("LETTER");

	if (argc == 1 && letter)
		mark(*letter);
	for (char **word = argv + 1; *word; word++) {
		if (!strcmp(*word, "file"))
			mark_from_file();
		else if (!strcmp(*word, "hang"))
			pause();
		else if (!strcmp(*word, "fork") && fork())
			return wait(NULL) < 0;
		else if (strlen(*word) == 1)
			mark(**word);
	}
	return 0;
}
