"""The experiments of Zhang and Agarwal's paper, one module each."""
