"""The bAbI question-answering tasks (Weston et al. 2015)."""
