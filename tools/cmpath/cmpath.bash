# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Bash completion for cmpath(8).

_cmpath()
{
	local choices='set del load show --json --version --help' word=${COMP_WORDS[COMP_CWORD]}

	case $((COMP_CWORD > 1)),${COMP_WORDS[1]} in
	1,set) choices="from $(ip neigh show 2>/dev/null | cut -d ' ' -f 1)" ;;
	1,del) choices=$(cmpath show 2>/dev/null | awk 'NR > 1 && /^[^ ]/ { print $1 }') ;;
	1,show) choices=--json ;;
	1,load) choices=$(compgen -f -- "$word") ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o filenames -F _cmpath cmpath
