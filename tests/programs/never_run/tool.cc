int main(int count, char **)
{
	return count > 1 ? 2 : 0;
}
