# SPDX-License-Identifier: MIT
"""Sphinx's settings. Build with 'make docs', which first extracts the API's comments."""

project = "hbuf"
author = "The hbuf project"
highlight_language = "none"

# Options such as --json must keep both of their dashes.
smartquotes = False

html_theme_options = {"page_width": "1100px"}
html_show_copyright = False

man_make_section_directory = True
man_pages = [
    ("reference/api", "libhbuf", "pass buffers between processes with no copy", "", 3),
    ("reference/abi", "hbuf", "the device behind libhbuf", "", 4),
    ("start/concepts", "hbuf", "pools, buffers, handles and channels", "", 7),
]
