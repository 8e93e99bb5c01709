# SPDX-License-Identifier: GPL-2.0-only

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)
prefix ?= /usr/local

CMSTAT := $(BUILD)/bin/cmstat
CMPATH := $(BUILD)/bin/cmpath
cmstat-sources := $(wildcard tools/cmstat/*.c)
cmstat-flags := -O2 -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE \
		-DHAWSER_VERSION='"$(VERSION)"' -Iinclude/uapi -Itools/cmstat \
		-DHAWSER_REVIEWED='$(shell awk '/^[0-9]/ { printf "\"%s\",", $$2 }' scripts/kernels)'

all: cmstat
guest-programs: $(CMSTAT) $(CMPATH)
cmstat: $(CMSTAT) $(CMPATH) ## Build the administrator's commands, cmstat and cmpath, in build/bin

$(CMSTAT): $(cmstat-sources)
$(CMPATH): $(wildcard tools/cmpath/*.[ch]) \
	   $(patsubst %,tools/cmstat/%.c,address json mpath netlink program text)
$(CMSTAT) $(CMPATH): $(wildcard tools/cmstat/*.h include/uapi/rdma/*.h) debian/changelog \
		     scripts/kernels
	@echo '#include <libmnl/libmnl.h>' | $(CC) $(CPPFLAGS) -E - >/dev/null 2>&1 || \
		{ echo 'Hawser: $(@F) needs libmnl. Install libmnl-dev, or libmnl-devel.' >&2; exit 1; }
	@mkdir -p $(@D)
	@echo '  CC      $@'
	@$(CC) $(cmstat-flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@.$$$$ \
		$(filter %.c,$^) -lmnl && mv $@.$$$$ $@

root := $(DESTDIR)$(prefix)
units := $(root)/lib/systemd/system

# The unit does nothing without its file, so it is always enabled.
cmstat_install: $(CMSTAT) $(CMPATH)
	for tool in cmstat cmpath; do \
		install -D -m 755 $(BUILD)/bin/$$tool $(root)/bin/$$tool && \
		install -D -m 644 tools/$$tool/$$tool.8 $(root)/share/man/man8/$$tool.8 && \
		install -D -m 644 tools/$$tool/$$tool.bash \
			$(root)/share/bash-completion/completions/$$tool || exit; \
	done
	install -D -m 644 tools/cmstat/alerts.yml $(root)/share/cmstat/alerts.yml
	install -d $(units)/remote-fs.target.wants
	sed 's,@bindir@,$(prefix)/bin,' tools/cmpath/hawser-paths.service | \
		install -m 644 /dev/stdin $(units)/hawser-paths.service
	ln -sf ../hawser-paths.service $(units)/remote-fs.target.wants/

cmstat_uninstall:
	rm -f $(foreach tool,cmstat cmpath,$(root)/bin/$(tool) $(root)/share/man/man8/$(tool).8 \
		$(root)/share/bash-completion/completions/$(tool)) \
		$(units)/hawser-paths.service $(units)/remote-fs.target.wants/hawser-paths.service
	rm -rf $(root)/share/cmstat

.PHONY: cmstat cmstat_install cmstat_uninstall

cmlib := drivers/infiniband/core/cmlib
TROUBLESHOOTING ?= Documentation/troubleshooting.rst

troubleshooting: ## Write Documentation/troubleshooting.rst from the list of reasons
	@mkdir -p $(BUILD)
	@$(CC) -Wall -Iinclude -I$(cmlib) -o $(BUILD)/reasons tools/cmstat/manual/reasons.c \
		$(cmlib)/reason.c
	@{ cat tools/cmstat/manual/troubleshooting.in && $(BUILD)/reasons; } > $(TROUBLESHOOTING)

.PHONY: troubleshooting
