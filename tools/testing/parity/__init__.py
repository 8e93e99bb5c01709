# SPDX-License-Identifier: GPL-2.0
"""`make parity`: asks stock and ours the same questions; see Documentation/parity.rst."""
