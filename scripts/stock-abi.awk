# SPDX-License-Identifier: GPL-2.0
# Reads a list of "MODULE FUNCTION", then bpftool's dump of vmlinux and of each
# module, and prints assertions. Each module's numbers follow on from vmlinux's.

function require(condition, what) {
	printf "static_assert(%s,\n\t\"Hawser: %s\");\n", condition, what
}

function attribute(text, key) {
	return match(text, " " key "=-?[0-9]+") ? substr(text, RSTART + length(key) + 2) + 0 : 0
}

function declare(id,   word) {
	if (!id)
		return "void"
	split(type[id], word, /[ ']+/)
	if (word[2] == "PTR")
		return declare(attribute(type[id], "type_id")) " *"
	if (word[2] == "CONST" || word[2] == "VOLATILE")
		return declare(attribute(type[id], "type_id")) " " tolower(word[2])
	if (word[2] == "TYPE_TAG")
		return declare(attribute(type[id], "type_id"))
	if (word[2] ~ /^(STRUCT|UNION|ENUM)$/)
		return tolower(word[2]) " " word[3]
	if (word[2] == "FWD")
		return "struct " word[3]
	split(type[id], word, "'")
	return word[2]
}

function check_function(name, id,   proto, i, list) {
	proto = attribute(type[id], "type_id")
	for (i = 1; i <= attribute(type[proto], "vlen"); i++)
		list = list (i > 1 ? ", " : "") declare(attribute(part[proto, i], "type_id"))
	require("__same_type(" name ", " declare(attribute(type[proto], "ret_type_id")) \
		" (" (list ? list : "void") "))", name "() is not as stock " module " has it")
}

function check_members(id, ours, wanted,   i, word, found) {
	for (i = 1; i <= attribute(type[id], "vlen"); i++) {
		split(part[id, i], word, "'")
		if (word[2] !~ wanted)
			continue
		found++
		require("offsetof(struct " ours ", " word[2] ") * 8 == " \
			attribute(part[id, i], "bits_offset") " && sizeof_field(struct " ours ", " \
			word[2] ") == " size_of(attribute(part[id, i], "type_id")),
			ours "." word[2] " is not as stock ib_core reads it")
	}
	return found
}

function size_of(id) {
	if (type[id] ~ / size=/)
		return attribute(type[id], "size")
	return "sizeof(" declare(id) ")"
}

function check_core(   id, i, word) {
	require(check_members(named["STRUCT", "rdma_id_private"], "cma_abi",
			      "^(id|state|qp_num|res)$") + 0 " == 4",
		"ib_core lacks struct rdma_id_private as we know it")
	require(check_members(named["STRUCT", "ib_client_nl_info"], "ib_client_nl_info", ".") + 0,
		"ib_core lacks struct ib_client_nl_info")
	id = named["ENUM", "rdma_cm_state"]
	for (i = 1; i <= attribute(type[id], "vlen"); i++) {
		split(part[id, i], word, "'")
		sub(/^RDMA_CM_/, "CMA_ABI_", word[2])
		require(word[2] " == " attribute(part[id, i], "val"),
			word[2] " is not as stock ib_core reads it")
	}
}

function check_module(   i, name, count) {
	if (module == "ib_core")
		check_core()
	count = split(functions[module], name, " ")
	for (i = 1; i <= count; i++) {
		if (("FUNC", name[i]) in named)
			check_function(name[i], named["FUNC", name[i]])
		else
			require(0, "the BTF of stock " module " lacks " name[i] "()")
	}
}

BEGIN {
	print "#include <rdma/ib_cm.h>\n#include <rdma/rdma_cm_ib.h>"
	print "#include \"drivers/infiniband/core/cma/id.h\""
}

FILENAME == "functions" { functions[$1] = functions[$1] " " $2; next }

FNR == 1 {
	check_module()
	module = FILENAME
	sub(/\.btf$/, "", module)
}

/^\[/ {
	last = substr($1, 2) + 0
	type[last] = $0
	parts = 0
	if (module != "vmlinux")
		named[$2, substr($3, 2, length($3) - 2)] = last
	next
}

{ part[last, ++parts] = $0 }

END { check_module() }
