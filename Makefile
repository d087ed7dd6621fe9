# `make help` lists the targets.

BUILD ?= build
VERSION := 0.2.0
JOBS ?= $(shell expr $$(nproc) + 1)
# Tests in the lab mostly wait, so they get more workers than there are cores.
WORKERS ?= 6
SEEDS ?= 1-3000

# What each layer of lib/ and each program may include. Data flows one way:
# API server -> kube -> fleet -> plan -> control -> API server.
USES_base :=
USES_http := base
USES_direct := base http
USES_kube := base http
USES_policy := base
USES_checkpoint := base
USES_receipt := base policy
USES_fleet := base policy receipt
USES_plan := base policy receipt fleet
USES_capacity := $(USES_plan) plan
USES_control := base http kube policy receipt fleet plan
USES_daemon := $(USES_control) control capacity
USES_agent := base http direct kube checkpoint
USES_archive := base http policy receipt
USES_archiver := $(USES_archive) kube archive
USES_report := $(USES_archive) archive
USES_slurm := $(USES_report) report
USES_pilot := $(USES_control) control
USES_cli := $(USES_report) report kube fleet plan capacity control pilot
USES_reclaimd := $(USES_daemon) daemon archive archiver
USES_reclaim-agent := $(USES_agent) agent
USES_reclaim-launcher := agent
USES_reclaim-slurm := $(USES_slurm) slurm
USES_kubectl-reclaim := $(USES_cli) cli

# The planner's folders, each of which may include only those before it. Of the other layers, only
# lib/capacity may look inside them.
PLAN_STAGES := snapshot quota rules bound nodes decide canary recall receipts

# The planner does no I/O and reads no JSON, not even through another layer's header.
BANNED_plan := jansson.h curl/curl.h event2/event.h
BANNED_capacity := $(BANNED_plan)

PACKAGES := libcurl jansson yaml-0.1 openssl libevent libevent_openssl zlib
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# Only the sources that name the version are given it, so a new version rebuilds only those.
VERSIONED := $(shell grep -rls --include='*.c' RECLAIMD_VERSION cmd lib)
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -Ilib $(shell pkg-config --cflags $(PACKAGES)) \
	$(if $(filter $<,$(VERSIONED)),-DRECLAIMD_VERSION='"$(VERSION)"')
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
LIBRARIES = -Wl,--as-needed,-z,relro,-z,now $(shell pkg-config --libs $(PACKAGES) libcjson) -lm
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

PROGRAMS := $(notdir $(wildcard cmd/*))
SUITES := $(notdir $(patsubst %/,%,$(wildcard test/unit/*/)))

# $(call objects,FLAVOUR,FOLDERS). lib/direct takes the place of libcurl and cJSON.
objects = $(patsubst %.c,$(BUILD)/$1/%.o,$(filter-out $(if $(filter lib/direct,$2),lib/http/curl% lib/base/json_load.c), \
	$(wildcard $(addsuffix /*.c,$2) $(addsuffix /*/*.c,$(filter lib/%,$2)))))
layer = $(word 2,$(subst /, ,$<))

.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all help clean test check lint unit simulate e2e e2e-long faults demo demo-slurm lab pilot bench bench-plan

all: $(PROGRAMS:%=$(BUILD)/bin/%) ## build the programs into build/bin

help: ## list the targets
	@sed -En 's/^([a-z0-9-]+):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 12

clean: ## remove what was built
	rm -rf $(BUILD)

# $(call compile,FLAGS)
define compile
@mkdir -p $(@D)
@echo "  CC    $<"
@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $1 -MD -MP -c $< -o $@
@test/layers $< $(@:.o=.d) "$(layer) $(USES_$(layer))" "$(BANNED_$(layer))" "$(PLAN_STAGES)"
endef

$(BUILD)/release/%.o: %.c
	$(call compile,$(CFLAGS))

$(BUILD)/sanitized/%.o: %.c
	$(call compile,$(SANITIZE) -Itest/unit)

$(foreach flavour,release sanitized static,$(VERSIONED:%.c=$(BUILD)/$(flavour)/%.o)): Makefile

# The agent holds the hook's Python. The sum is for a compiler's cache, which would miss a change.
HOOK := $(wildcard lib/agent/hook/*.py lib/agent/hook/*/*.py)
$(BUILD)/release/lib/agent/hook.o $(BUILD)/sanitized/lib/agent/hook.o: $(HOOK)
%/lib/agent/hook.o: override CPPFLAGS += -DHOOK_SUM=$(firstword $(shell cat $(HOOK) | cksum))

$(BUILD)/bin/%: $$(call objects,release,cmd/$$* $$(addprefix lib/,$$(USES_$$*)))
	@mkdir -p $(@D)
	@echo "  LD    $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# The launcher runs where there is no C library, so it is static and takes no CFLAGS of a sanitizer.
$(BUILD)/static/%.o: %.c
	$(call compile,-Os -D_FORTIFY_SOURCE=2 -fstack-protector-strong)

$(BUILD)/bin/reclaim-launcher: $(call objects,static,cmd/reclaim-launcher)
	@mkdir -p $(@D)
	@echo "  LD    $@"
	@$(CC) -static -s $^ -o $@

$(BUILD)/unit/%: $$(call objects,sanitized,test/unit test/unit/$$* $$(addprefix lib/,$$* $$(USES_$$*)))
	@mkdir -p $(@D)
	@echo "  LD    $@"
	@$(CC) $(SANITIZE) $^ $(LIBRARIES) $(shell pkg-config --libs check) -o $@

# The planner's suite has the simulator, which the tests of lib/capacity need too.
$(BUILD)/unit/plan: $(call objects,sanitized,lib/capacity)

$(BUILD)/release/test/%.o: override CPPFLAGS += -Itest/unit

$(BUILD)/bench/%: $$(call objects,release,test/bench/$$* $(addprefix lib/,capacity $(USES_capacity))) \
		$(patsubst %.c,$(BUILD)/release/%.o,$(wildcard test/unit/plan/world*.c))
	@mkdir -p $(@D)
	@echo "  LD    $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# The planner's suite without sanitizers, which is fast enough for thousands of fleets.
$(BUILD)/simulate: $(call objects,release,test/unit test/unit/plan $(addprefix lib/,capacity $(USES_capacity)))
	@echo "  LD    $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) $(shell pkg-config --libs check) -o $@

include deploy/package.mk
-include test/fuzz/fuzz.mk

# Set-up. The lab's tools take minutes to build, so the rest is installed and made meanwhile.

.PHONY: lab-packages lab-tools after-packages

PARALLEL = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
IN_LAB = RECLAIMD_BIN_DIR=$(abspath $(BUILD)/bin) $(CURDIR)/test/lab/run

# $(call prepare,JOBS OF test/packages,TARGETS)
prepare = $(PARALLEL) lab-tools after-packages NEEDS="$1" GOALS="$2"

lab-packages:
	@test/packages lab

lab-tools: lab-packages
	@test/lab/setup >/dev/null

after-packages: lab-packages
	@test/packages $(NEEDS)
	@$(MAKE) --silent --keep-going $(GOALS)

# Tests

CHECKED = $(SUITES:%=$(BUILD)/unit/%) $(BUILD)/simulate lint-c lint-circles lint-shell

test: ## install what is missing, then run lint, unit, simulate and e2e
	+@$(call prepare,build unit lint e2e,all $(BUILD)/bench/outcome $(CHECKED))
	+@$(PARALLEL) check
	+@$(PARALLEL) e2e

check: ## the same without the lab: lint, unit and simulate
	+@$(call prepare,build unit lint,$(CHECKED))
	+@$(PARALLEL) --keep-going lint-python lint-chart unit simulate

unit: $(SUITES:%=unit-%) ## run the unit tests under ASan and UBSan; unit-LAYER runs one layer's

unit-%: $(BUILD)/unit/%
	@$<

simulate: $(BUILD)/simulate ## check the guarantees in random fleets; SEEDS=FIRST-LAST picks them
	@CK_RUN_CASE=the_guarantees_hold_in_random_fleets CK_TIMEOUT_MULTIPLIER=100 \
		RECLAIMD_SEEDS=$(SEEDS) RECLAIMD_DIGESTS=$(DIGESTS) $<

e2e: ## run the quick tests in the lab; E2E='-k NAME' picks some
	+@$(call prepare,build e2e,all $(BUILD)/bench/outcome)
	@cd test && $(IN_LAB) pytest --numprocesses=$(WORKERS) -m 'not long' $(E2E)

e2e-long: ## run the tests that take too long for CI
	+@$(call prepare,build e2e,all)
	@cd test && $(IN_LAB) pytest --numprocesses=$(WORKERS) -m long \
		--ignore-glob='*/test_faults_*' $(E2E)

faults: ## break things in mid-recall, and check the guarantees after each
	+@$(call prepare,build,all)
	@cd test && $(IN_LAB) pytest --numprocesses=$(WORKERS) --dist=loadgroup e2e/test_faults_*.py $(E2E)

demo: ## watch an owner's return, an urgent job, and a script that resumes
	+@$(call prepare,build,all)
	@$(IN_LAB) python -m demo

demo-slurm: ## watch a real Slurm miss promises, and see each miss explained
	+@$(call prepare,build,$(BUILD)/bin/reclaim-slurm)
	@$(IN_LAB) python -m demo.slurm

lab: ## play the demo, and leave its cluster up until Ctrl-C
	+@$(call prepare,build,all)
	@$(IN_LAB) python -m demo --stay

pilot: ## replay an early return in the lab; POLICY=FILE and SCENARIO=FILE give your own
	+@$(call prepare,build,all) >&2
	@$(IN_LAB) python -m lab.replay $(PILOT) "$(or $(POLICY),deploy/examples/policy.yaml)" \
		$(if $(SCENARIO),"$(SCENARIO)",$(if $(POLICY),,deploy/examples/pilot.yaml))

bench: ## measure against the targets in docs/figures.md
	+@$(call prepare,build,all $(BUILD)/bench/plan)
	@$(BUILD)/bench/plan; plan=$$?; echo; $(IN_LAB) python -m bench $(BENCH) && exit $$plan

bench-plan: ## measure the planner alone
	@test/packages build
	+@$(PARALLEL) --silent $(BUILD)/bench/plan
	@$(BUILD)/bench/plan

bench-outcome: ## play a trace with and without reclaimd; docs/reference/outcome.md lists BENCH's flags
	+@$(call prepare,build,all $(BUILD)/bench/outcome)
	@$(IN_LAB) python -m bench.outcome $(BENCH)

.PHONY: bench-scale
bench-scale: ## measure reclaimd beside Kueue in a large cluster; docs/reference/scale.md lists BENCH's flags
	+@$(call prepare,build,all)
	@$(IN_LAB) python -m bench.scale $(BENCH)

# Lint. A stamp under build/lint records each C file that has passed.

.PHONY: lint-c lint-circles lint-shell lint-python lint-chart

C_FILES = $(wildcard $(addsuffix /*.[ch],cmd/* lib/* lib/*/* test/unit test/unit/* test/bench/* test/fuzz))
SCRIPTS = .ci/run test/circles test/layers test/packages test/lab/run test/lab/setup
PYTHON = $(patsubst test/%,%,$(wildcard test/lab test/e2e test/demo test/bench test/fuzz)) \
	$(addprefix ../,$(wildcard deploy/examples deploy/glue lib/agent/hook))

lint: ## run clang-format, clang-tidy, test/circles, ShellCheck, Ruff, mypy and helm lint
	+@$(call prepare,build unit lint,lint-c lint-circles lint-shell)
	+@$(PARALLEL) --keep-going lint-python lint-chart

lint-c: $(BUILD)/lint/format $(patsubst %.c,$(BUILD)/lint/%.tidy,$(filter %.c,$(C_FILES)))

$(BUILD)/lint/format: $(C_FILES) .clang-format
	@mkdir -p $(@D)
	@clang-format --dry-run --Werror $(filter %.c %.h,$(if $(filter .clang-format,$?),$^,$?))
	@touch $@

$(BUILD)/lint/%.tidy: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "  TIDY  $<"
	@$(CC) $(LANGUAGE) -Itest/unit -MM -MP -MT $@ -MF $(@:.tidy=.d) $<
	@clang-tidy --quiet $< -- $(LANGUAGE) -Itest/unit -fno-caret-diagnostics
	@touch $@

lint-circles: $(patsubst %.c,$(BUILD)/release/%.o,$(filter lib/%.c cmd/%.c,$(C_FILES)))
	@test/circles $^

lint-shell:
	@shellcheck $(SCRIPTS) $(PACKAGE_SCRIPTS)

lint-python:
	@cd test && $(IN_LAB) ruff check --config pyproject.toml --quiet $(PYTHON)
	@cd test && $(IN_LAB) ruff format --config pyproject.toml --quiet --diff $(PYTHON)
	@cd test && $(IN_LAB) mypy --no-error-summary $(PYTHON)

lint-chart:
	@$(IN_LAB) helm lint --strict --quiet charts/reclaimd

-include $(wildcard $(BUILD)/*/*/*/*.d $(BUILD)/*/*/*/*/*.d)
