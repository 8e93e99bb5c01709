# SPDX-License-Identifier: GPL-2.0
CMA := drivers/infiniband/core/cma

$(BUILD)/cma-table: tools/verification/cma/table.c $(CMA)/fsm.c $(CMA)/fsm.h
	@mkdir -p $(@D)
	$(CC) -Wall -Werror -Itools/include -I$(CMA) -o $@ $(filter %.c,$^)

cma-table: $(BUILD)/cma-table ## Regenerate Documentation/tables/rdma_cm.rst
	$< >Documentation/tables/rdma_cm.rst

.PHONY: cma-table
