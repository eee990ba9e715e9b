"""The numbers behind plots of a fitted model, bounded in size whatever the data and the model."""

from collections.abc import Callable, Mapping

from core.exhibits.fitted import Fitted


def exhibitors(fits: Mapping[str, Fitted]) -> dict[str, dict[str, Callable[[], object]]]:
    return {name: {} for name in fits}
