# SPDX-License-Identifier: GPL-2.0

# A pair of guests spends much of its time waiting, so files run two at a time.
IN_PARALLEL = $(if $(T),,-n 2 --dist loadfile)

demo: guest-dependencies ## Boot two guests and show the modules at work
	@$(LAB) demo $(T)

test: test-dependencies ## Lint and run the tests; T="PATH -k WORD" picks some
	@$(LAB) test $(IN_PARALLEL) $(T)

test-quick: test-dependencies ## Run the five-minute subset
	@$(LAB) test $(IN_PARALLEL) -m quick $(T)

test-long: processor-dependencies ## Run the tests that are too slow for "make test"
	@$(LAB) test --long -m long $(T)

SUITE := tools/testing/selftests/rdma
# These name their own kernels, or need the debug kernel's fault injection.
ON_ANY_KERNEL := $(filter-out $(patsubst %,$(SUITE)/test_%.py,build install kernels faults), \
	$(wildcard $(SUITE)/test_*.py))

test-kernels: processor-dependencies ## Run the guest tests on 6.1 and 7.3, and on other processors
	@status=0; for kernel in 6.1 7.3; do \
		HAWSER_KERNEL=$$kernel $(LAB) test $(IN_PARALLEL) $(ON_ANY_KERNEL) || status=1; \
	done; $(LAB) test --long $(SUITE)/test_kernels.py && exit $$status

TORTURE := tools/verification tools/testing/fuzz \
	$(patsubst %,tools/testing/selftests/rdma/test_%.py,faults random races overload soak)

torture: test-dependencies ## Model-check, inject faults, fuzz, race, overload and soak at length
	@$(LAB) test --long -m long $(TORTURE) $(T)

coverage: test-dependencies ## Run the tests on modules that count lines, and report them
	@rm -rf build/coverage/counts
	@HAWSER_COVERAGE=1 $(LAB) test $(IN_PARALLEL) $(T); status=$$?; \
		$(LAB) coverage && exit $$status

lint: test-dependencies ## Run the linters and type checkers; T=PATH picks files
	@$(LAB) lint $(T)

bench: guest-dependencies ## Measure ours against stock; T=cm.storm picks workloads
	@$(LAB) bench $(T)

bench-newest: guest-dependencies ## Measure the headline rows with both stacks on Linux 7.3
	@HAWSER_KERNEL=7.3 $(LAB) bench $(or $(T),cm.lossy cm.disconnects cm.cost_no_qp nfs rds.cost)

parity: guest-dependencies ## Ask stock and ours the same questions; T=1-100 picks seeds
	@$(LAB) parity $(T)

guest-dependencies:
	@scripts/install-dependencies guests

test-dependencies:
	@scripts/install-dependencies tests

processor-dependencies:
	@scripts/install-dependencies processors

# Every guest has $(BUILD)/bin on its path. Other fragments may add to this goal.
PROGRAM_FOLDERS := tools/testing/selftests/rdma/progs tools/testing/bench/progs \
	tools/testing/parity/progs
guest-programs: $(patsubst %.c,$(BUILD)/bin/%,$(notdir $(wildcard $(PROGRAM_FOLDERS:%=%/*.c))))
	@mkdir -p $(BUILD)/bin

define program-rule
$(BUILD)/bin/%: $(1)/%.c $(wildcard $(PROGRAM_FOLDERS:%=%/*.h))
	@mkdir -p $$(@D)
	$(CC) -O2 -Wall -Werror -pthread -Iinclude/uapi -o $$@ $$< \
		-Wl,--as-needed -lrdmacm -libverbs -lmnl -lm
endef
$(foreach folder,$(PROGRAM_FOLDERS),$(eval $(call program-rule,$(folder))))

guest-programs: $(BUILD)/bin/rping
$(BUILD)/bin/rping: tools/testing/lab/rping/keep-channel.c tools/testing/lab/rping/rping
	@mkdir -p $(@D)
	$(CC) -Wall -Werror -shared -fPIC -o $(@D)/keep-channel.so $<
	cp $(<D)/rping $@

.PHONY: demo test test-quick test-long test-kernels torture coverage lint bench bench-newest parity
.PHONY: guest-dependencies test-dependencies processor-dependencies guest-programs
