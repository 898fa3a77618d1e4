"""The outlier paper's latent-variable detectors."""
