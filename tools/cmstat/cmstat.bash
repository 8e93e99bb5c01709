# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Bash completion for cmstat(8).

_cmstat()
{
	local word devices command='' choices='--json --help'

	devices=$(ls /sys/class/infiniband 2>/dev/null)
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* || $command ]] || command=$word
	done
	case $command in
	'') choices+=' list why health check watch counters status --verbose --version' ;;
	list) choices+=" --verbose $devices" ;;
	why) choices+=" --verbose --all --since $devices" ;;
	watch) choices+=" --verbose --all $devices" ;;
	health) choices+=" $devices" ;;
	counters) choices+=' --all --prometheus' ;;
	check) choices+=" --source $(ip neigh show 2>/dev/null | cut -d ' ' -f 1)" ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "${COMP_WORDS[COMP_CWORD]}")
}

complete -F _cmstat cmstat
