"""Hydrophone recordings: denoising, features, and telling classes apart."""

from leadline.audio.denoising import denoise

__all__ = ["denoise"]
