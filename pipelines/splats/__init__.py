"""Drawing Gaussians on a CPU."""
