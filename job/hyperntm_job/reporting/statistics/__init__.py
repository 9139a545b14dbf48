"""From rows of runs to counts, intervals and tests. Only `hypotheses` imports scipy."""
