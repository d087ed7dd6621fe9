# Fuzzing, which docs/reference/lab.md describes.
# Each target keeps its corpus, its log and its findings in build/fuzz/NAME.
# A finding is a crash, a leak, a breach of FUZZ_FLAGS' limits, or a value that does not read back
# as it was written.

FUZZ ?= $(shell sed -En 's/^FUZZ(_TREE)?\((.*)\)$$/\2/p' test/fuzz/*.c)
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang

# test/fuzz/transport.c takes the place of libcurl, and test/fuzz/system.c that of these functions.
FUZZ_WRAPPED := file_read opendir fsync usleep time_now time_monotonic
FUZZ_LAYERS := $(USES_cli) cli checkpoint archiver slurm agent
FUZZ_SOURCES = $(filter-out lib/http/curl%,$(wildcard test/fuzz/*.c $(FUZZ_LAYERS:%=lib/%/*.c) \
	$(FUZZ_LAYERS:%=lib/%/*/*.c)))

FUZZ_FLAGS = -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=512 -max_len=65536 \
	-len_control=100 -entropic=0 -close_fd_mask=3 -print_final_stats=1 -dict=words

# For speed. Repeating a finding without these shows where its memory was allocated.
FUZZ_ASAN := ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=16

.PHONY: fuzz

fuzz: ## fuzz each parser for FUZZ_SECONDS; FUZZ='NAME...' picks some
	@test/packages build fuzz
	+@$(PARALLEL) --silent $(BUILD)/fuzzer
	+@$(MAKE) --no-print-directory --keep-going $(FUZZ:%=fuzz-%)

fuzz-%: $(BUILD)/fuzzer
	@python3 test/fuzz/seeds.py $* $(BUILD)/fuzz/$*
	@cd $(BUILD)/fuzz/$* && \
	if $(FUZZ_ASAN) RECLAIMD_FUZZ=$* $(abspath $<) $(FUZZ_FLAGS) corpus seeds >log 2>&1; then \
		echo "$*: nothing found in $$(sed -n 's/^Done //p' log)"; \
	else \
		grep -v '^#[0-9]' log | tail -n 60; echo "$*: see $$PWD"; exit 1; \
	fi

$(BUILD)/fuzzing/%.o: override CC = $(FUZZ_CC)

# Coverage of the harness itself would only mislead. Tracing comparisons finds the magic numbers of
# binary formats, and elsewhere only costs time. Warnings are left to the usual compiler.
FUZZ_COVER = $(if $(filter lib/%,$<),-fsanitize=fuzzer-no-link) \
	$(if $(filter lib/checkpoint/%,$<),,-fno-sanitize-coverage=trace-cmp)

$(BUILD)/fuzzing/%.o: %.c
	$(call compile,-w $(SANITIZE) $(FUZZ_COVER))

$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzzing/%.o)
	@echo "  LD    $@"
	@$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $^ $(LIBRARIES) -o $@
