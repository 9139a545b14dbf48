"""Studies: a file of stages, frozen into manifests that a back end's jobs work through."""
