CFLAGS = -O2 -Wall -Werror -D_FORTIFY_SOURCE=2

test: check
	./check
check: main.o libparts.a
	$(CC) $(LDFLAGS) $^ -o $@
libparts.a: twice.o idle.o
	ar rcs $@ $^
clean:
	rm -f *.o *.a check
.PHONY: test clean
