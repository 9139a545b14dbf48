"""One HTML page about a set of runs. `page.SECTIONS` lists what goes into it."""
