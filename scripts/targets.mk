# SPDX-License-Identifier: GPL-2.0-only
# Packages, and installing without them.

# All that a build of the modules needs, and all that the packages need.
dkms-sources := Makefile Kbuild Kconfig scripts compat include drivers net
package-sources := $(dkms-sources) COPYING README.md Documentation debian rpm samples/kdapl \
		   tools/cmstat tools/cmpath

# What another module may use. The rest of include/ is between our own.
public-headers := $(addprefix rdma/,kdat.h dat_states.h ib_cm_ext.h iw_cm_ext.h rdma_cm_ext.h \
		  cm_classify.h cm_flight.h cm_reason.h cm_reasons) uapi

deb: ## Build hawser-dkms and hawser-tools in build/deb/
	@command -v dh >/dev/null || \
		{ echo 'Hawser: install debhelper and libmnl-dev first.' >&2; exit 1; }
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/hawser
	@cp -a --parents $(wildcard $(package-sources)) $(BUILD)/deb/hawser
	@cd $(BUILD)/deb/hawser && env -u MAKEFLAGS -u BUILD dpkg-buildpackage -b -uc -us \
		> ../build.log 2>&1 || { tail -n 30 ../build.log >&2; exit 1; }
	@ls $(BUILD)/deb/*.deb

# Debian's rpm knows of no installed package, so the compiler judges what is missing.
rpm: ## Build the same as RPMs in build/rpm/
	@command -v rpmbuild >/dev/null || { echo 'Hawser: install rpmbuild first.' >&2; exit 1; }
	@rm -rf $(BUILD)/rpm && mkdir -p $(BUILD)/rpm/SOURCES
	@tar -czf $(BUILD)/rpm/SOURCES/hawser-$(VERSION).tar.gz \
		--transform 's,^,hawser-$(VERSION)/,' $(wildcard $(package-sources))
	@env -u MAKEFLAGS -u BUILD rpmbuild -ba --nodeps -D '_topdir $(abspath $(BUILD))/rpm' \
		-D 'hawser_version $(VERSION)' rpm/hawser.spec > $(BUILD)/rpm/build.log 2>&1 || \
		{ tail -n 30 $(BUILD)/rpm/build.log >&2; exit 1; }
	@ls $(BUILD)/rpm/RPMS/*/*.rpm $(BUILD)/rpm/SRPMS/*.rpm

dkms-folder = $(DESTDIR)/usr/src/hawser-$(VERSION)
dkms_install:
	mkdir -p $(dkms-folder) $(DESTDIR)/etc/hawser
	tar -c --exclude=tests --exclude=dkms.conf --exclude=stock-fixes $(dkms-sources) | \
		tar -x -C $(dkms-folder)
	sed 's/.MODULE_VERSION./$(VERSION)/' scripts/dkms.conf > $(dkms-folder)/dkms.conf

header-folders = $(DESTDIR)$(prefix)/include/hawser $(DESTDIR)$(prefix)/share/hawser
headers_install:
	mkdir -p $(header-folders)
	tar -c -C include $(public-headers) | tar -x --no-same-owner -C $(word 1,$(header-folders))
	tar -c -C samples kdapl | tar -x --no-same-owner -C $(word 2,$(header-folders))

find-release = kdir=$$(KDIR='$(KDIR)' KERNEL='$(KERNEL)' scripts/find-kernel) && \
	release=$$(cut -s -d '"' -f 2 "$$kdir/include/generated/utsrelease.h")

install: all ## Install the modules, cmstat and the headers, without packages [DESTDIR= prefix=]
	@$(find-release) && { [ -n '$(DESTDIR)' ] || [ -d /lib/modules/$$release/kernel ] || \
		{ echo "Hawser: Linux $$release is not installed on this machine." >&2; false; }; }
	@$(MAKE) modules_install INSTALL_MOD_PATH='$(DESTDIR)'
	@$(MAKE) cmstat_install headers_install
	@echo "Hawser is installed. Loaded modules stay as they are: see 'cmstat status'."

uninstall: cmstat_uninstall ## Undo "make install"
	@$(find-release) && DESTDIR='$(abspath $(DESTDIR))' scripts/module-set remove make $$release
	rm -rf $(header-folders)

.PHONY: deb rpm dkms_install headers_install install uninstall
