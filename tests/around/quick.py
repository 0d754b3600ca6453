from sksde import GPSDERegressor


def quick(**parameters):
    """An estimator with its searches switched off."""
    settings = {"lengthscale": 2.0, "method": "evidence", "order": 1, "random_state": 0}
    return GPSDERegressor(**settings | parameters)
