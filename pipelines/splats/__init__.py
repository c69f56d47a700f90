"""Drawing and training Gaussians. The `inlined` functions on Lanes serve the CUDA kernels too."""
