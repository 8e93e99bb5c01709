# SPDX-License-Identifier: GPL-2.0

include $(src)/config/include/config/auto.conf
export $(filter CONFIG_HAWSER_%,$(.VARIABLES))

subdir-ccflags-y += -I$(src)/include -I$(src)/include/uapi -include $(src)/config/hawser.h

include $(src)/config/probes.mk
export $(filter HAVE_%,$(.VARIABLES))
include $(src)/compat/Kbuild.include

core := drivers/infiniband/core

folders-$(CONFIG_HAWSER_CMLIB)		+= $(core)/cmlib
folders-$(CONFIG_HAWSER_IB_CM)		+= $(core)/cm
folders-$(CONFIG_HAWSER_IW_CM)		+= $(core)/iwcm
folders-$(CONFIG_HAWSER_RDMA_CM)	+= $(core)/cma
folders-$(CONFIG_HAWSER_RDMA_UCM)	+= $(core)/ucma
folders-$(CONFIG_HAWSER_KDAPL)		+= drivers/infiniband/ulp/kdapl
folders-$(CONFIG_HAWSER_RDS)		+= net/rds
folders-$(CONFIG_HAWSER_RPCRDMA)	+= net/sunrpc/xprtrdma
folders-$(CONFIG_HAWSER_TEST_MODULES)	+= modules/* $(if $(CONFIG_HAWSER_KDAPL),samples/kdapl)

folders := $(patsubst $(src)/%/Kbuild,%,$(wildcard $(folders-m:%=$(src)/%/Kbuild)))
ifneq ($(HAWSER_ONLY),)
needed := cmlib $(if $(filter cma,$(HAWSER_ONLY)),cm iwcm)
folders := $(filter $(addprefix %/,$(needed) $(HAWSER_ONLY)),$(folders))
endif
obj-m += $(addsuffix /,$(folders))

# Written by scripts/stock-abi. It is compiled first, and linked into nothing.
ifneq ($(filter $(core)/cma,$(folders)),)
always-y += abi_check.o
$(obj)/$(core)/cma: $(obj)/abi_check.o
endif
