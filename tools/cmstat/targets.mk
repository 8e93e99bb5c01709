# SPDX-License-Identifier: GPL-2.0-only

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)
prefix ?= /usr/local

CMSTAT := $(BUILD)/bin/cmstat
cmstat-sources := $(wildcard tools/cmstat/*.c)
cmstat-flags := -O2 -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE \
		-DHAWSER_VERSION='"$(VERSION)"' -Iinclude/uapi \
		-DHAWSER_REVIEWED='$(shell awk '/^[0-9]/ { printf "\"%s\",", $$2 }' scripts/kernels)'

all: cmstat
guest-programs: $(CMSTAT)
cmstat: $(CMSTAT) ## Build the administrator's command, build/bin/cmstat

$(CMSTAT): $(cmstat-sources) $(wildcard tools/cmstat/*.h) \
	   $(wildcard include/uapi/rdma/*.h) debian/changelog scripts/kernels
	@echo '#include <libmnl/libmnl.h>' | $(CC) $(CPPFLAGS) -E - >/dev/null 2>&1 || \
		{ echo 'Hawser: cmstat needs libmnl. Install libmnl-dev, or libmnl-devel.' >&2; exit 1; }
	@mkdir -p $(@D)
	@echo '  CC      $@'
	@$(CC) $(cmstat-flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@.$$$$ \
		$(cmstat-sources) -lmnl && mv $@.$$$$ $@

cmstat-files := $(addprefix $(DESTDIR)$(prefix)/,bin/cmstat share/man/man8/cmstat.8 \
		share/bash-completion/completions/cmstat share/cmstat/alerts.yml)

cmstat_install: $(CMSTAT)
	install -D -m 755 $(CMSTAT) $(word 1,$(cmstat-files))
	install -D -m 644 tools/cmstat/cmstat.8 $(word 2,$(cmstat-files))
	install -D -m 644 tools/cmstat/cmstat.bash $(word 3,$(cmstat-files))
	install -D -m 644 tools/cmstat/alerts.yml $(word 4,$(cmstat-files))

cmstat_uninstall:
	rm -f $(cmstat-files)
	rm -df $(dir $(word 4,$(cmstat-files)))

.PHONY: cmstat cmstat_install cmstat_uninstall

cmlib := drivers/infiniband/core/cmlib
TROUBLESHOOTING ?= Documentation/troubleshooting.rst

troubleshooting: ## Write Documentation/troubleshooting.rst from the list of reasons
	@mkdir -p $(BUILD)
	@$(CC) -Wall -Iinclude -I$(cmlib) -o $(BUILD)/reasons tools/cmstat/manual/reasons.c \
		$(cmlib)/reason.c
	@{ cat tools/cmstat/manual/troubleshooting.in && $(BUILD)/reasons; } > $(TROUBLESHOOTING)

.PHONY: troubleshooting
