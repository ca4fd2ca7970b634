# A build of the steps of processes.c. The tests are built while the library is linked.

program: library test1 test2 test3
	@$(PROGRAM) compile_step $(WORDS)

library: object
	@$(PROGRAM) link_step $(WORDS)

object test1 test2 test3:
	@$(PROGRAM) compile_step $(WORDS)

.PHONY: program library object test1 test2 test3
