# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings. `make lint` builds the manual in build/manual/."""
project = "Hawser"
html_show_copyright = False
highlight_language = "none"
