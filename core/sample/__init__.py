"""Posterior sampling: emcee drives, and moves fitted to the model propose."""

from core.sample.options import SamplerOptions

__all__ = ["SamplerOptions"]
