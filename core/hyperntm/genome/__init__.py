"""Graph genomes: one as users hold it, many as flat arrays, and compiled operations on genes."""
