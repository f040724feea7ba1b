int used(int value);

int main(int count, char **)
{
	return used(count) != 1;
}
