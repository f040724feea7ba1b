# Linters. clang-tidy runs file by file, so `make -j lint` spreads it and repeats only what changed.

CODE_FOLDERS := bpf vmlinux runtime userspace tests examples
C_FILES := $(foreach pattern,*.c *.h *.cc,$(call find,$(CODE_FOLDERS),$(pattern)))
SHELL_FILES := $(shell grep -rlE '^#!/(usr/bin/env |bin/)(ba)?sh' .ci $(wildcard $(CODE_FOLDERS))) \
	$(call find,$(CODE_FOLDERS),*.bash)
# All the Python that is not a test or a test's helper.
TYPED_PYTHON_FILES := tests/lint/structure.py \
	$(call find,.ci docs $(filter-out tests,$(CODE_FOLDERS)),*.py)
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cc,$(C_FILES)))

# How many steps clang's analyzer may take for each function, which is nearly all of the time. This is
# its own default. CI gives it the 75000 of its shallow mode.
ANALYZER_STEPS ?= 225000
TIDY_FLAGS = $(USER_CFLAGS) -Iruntime -Itests/unit $(UNIT_COMPILERS)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_CFLAGS)
$(BUILD)/tidy/%.cc.ok: TIDY_FLAGS = -std=c++17 -Iruntime/include

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(SKELETONS)
	$(call say,TIDY,$<)
	$(Q)clang-tidy-$(OLD_LLVM) --quiet $< -- $(TIDY_FLAGS) -Xclang -analyzer-config \
		-Xclang max-nodes=$(ANALYZER_STEPS) > $@.log 2>&1 || { cat $@.log; exit 1; }
	$(Q)touch $@

.PHONY: lint lint-style lint-scripts lint-structure lint-compiler format
lint: lint-style lint-scripts lint-structure lint-compiler $(TIDY_STAMPS) ## Run the linters and the compiler's checks

lint-style:
	$(Q)clang-format-$(OLD_LLVM) --dry-run -Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	$(PYTHON) -m flake8 $(CODE_FOLDERS)

# The JavaScript of the HTML report and the flame graph. Its types are in JSDoc comments. A Node that
# is not Debian's needs NODE_PATH to find the modules of Debian's eslint.
lint-scripts:
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix $(HTML_ASSETS)
	tsc --project $(HTML_ASSETS) --checkJs --strict --noEmit
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix \
		--config $(HTML_ASSETS)/.eslintrc.js $(FLAME_ASSETS)
	tsc --project $(FLAME_ASSETS)

# The order of the layers is in structure.py.
lint-structure:
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON_FILES)
	$(Q)$(PYTEST) tests/lint
	$(PYTHON) -B tests/lint/structure.py .

lint-compiler:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/werror WERROR=1 CFLAGS=-O2 all

format: ## Format the C and C++ sources in place
	$(Q)clang-format-$(OLD_LLVM) -i $(C_FILES)
