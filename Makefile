# SPDX-License-Identifier: GPL-2.0
# The commands that people type. scripts/Makefile.modules drives kbuild.

BUILD ?= build
LAB := tools/testing/hawser-lab
MAKEFLAGS += --no-print-directory

# "make help" lists every rule that has a "## text" comment.
all: modules ## Build the modules and tools (the default)

KBUILD_GOALS := modules modules_install defconfig menuconfig
modules: ## Build the modules alone, in build/RELEASE/
modules_install: ## Install the modules in /lib/modules/RELEASE/updates/hawser/
defconfig: ## Write a .config that selects everything
menuconfig: ## Choose the modules to build

$(KBUILD_GOALS):
	@kdir=$$(KDIR='$(KDIR)' KERNEL='$(KERNEL)' scripts/find-kernel) && \
	mkdir -p $(BUILD) && flock $(BUILD) $(if $(KERNEL),$(LAB) within $(KERNEL)) \
	$(MAKE) -f scripts/Makefile.modules KDIR="$$kdir" BUILD=$(BUILD) $@

clean: ## Remove build/; the download cache stays
	rm -rf $(BUILD)

help: ## Show this text
	@awk -F ':.*## ' '/^[a-z_-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@printf '%s\n' '' \
	'  KDIR=DIR          Headers to build against (default: see Documentation/building.rst)' \
	'  KERNEL=NAME       Build for a test kernel, such as 6.1, 7.3 or debug, with the test modules' \
	'  ONLY="cma rds"    Build only these module folders, and those that they need' \
	'  UNCHECKED=1       Build for an untested kernel although its BTF cannot be read' \
	'  INSTALL_MOD_PATH= Install under this root' \
	'  W=1 C=1 V=1       As in the kernel'

.PHONY: all clean help $(KBUILD_GOALS)

include $(wildcard tools/*/targets.mk tools/*/*/targets.mk samples/*/targets.mk)
include $(wildcard scripts/targets.mk Documentation/targets.mk)
