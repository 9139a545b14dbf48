"""The 15 length generalisation tasks of Delétang et al. (2023), by level of the hierarchy."""
