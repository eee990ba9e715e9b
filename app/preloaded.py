"""What the process that workers are forked from imports."""

from app.loading import loading

with loading():
    from app import endpoints, worker  # noqa: F401
    from app.datasets import upload  # noqa: F401
