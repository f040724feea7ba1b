// Virtual calls through two vtables.
struct Shape {
	virtual int sides() const = 0;
};

struct Triangle : Shape {
	int sides() const override;
};

struct Square : Shape {
	int sides() const override;
};

int Triangle::sides() const
{
	return 3;
}

int Square::sides() const
{
	return 4;
}

int main()
{
	Triangle triangle;
	Square square;
	const Shape *volatile shapes[] = {&triangle, &square, &square};
	int sum = 0;

	for (int i = 0; i < 30; i++)
		sum += shapes[i % 3]->sides();
	return sum != 110;
}
