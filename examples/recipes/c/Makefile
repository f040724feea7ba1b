check: check.o server.o

.PHONY: test
test: check
	$(LAUNCHER) ./check unit
	$(LAUNCHER) ./check server
