"""Video diffusion: DimensionX's directors on CogVideoX, and the bridge from one picture to another."""
