"""What the process that workers are forked from imports."""

from app.loading import loading

with loading():
    from app import endpoints, worker  # noqa: F401
    from app.datasets import upload  # noqa: F401

import scipy.stats  # noqa: F401 - or the first prediction for a new group would wait for it
