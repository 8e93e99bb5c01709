# SPDX-License-Identifier: GPL-2.0-only
# Builds the example against an installed Hawser. Copy this folder to begin your own.

RELEASE ?= $(shell uname -r)
HEADERS ?= $(firstword $(wildcard /usr/local/include/hawser) /usr/include/hawser)

modules clean:
	$(MAKE) -C /lib/modules/$(RELEASE)/build M=$(CURDIR) KCPPFLAGS=-I$(HEADERS) \
		KBUILD_EXTRA_SYMBOLS=/lib/modules/$(RELEASE)/updates/hawser/Module.symvers $@

.PHONY: modules clean
