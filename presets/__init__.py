"""Camera moves, quality levels and the model catalogue: TOML files and their loaders."""
