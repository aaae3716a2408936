"""A model file back to a fitted estimator."""

from __future__ import annotations

from robustda.estimators.base import KNOWN, Discriminant
from robustda.estimators.classical import FisherLDA, ReweightedLDA
from robustda.estimators.flexible import RobustDA
from robustda.estimators.robust import RobustLDA, RobustQDA
from robustda.methods import NAMES, Method
from robustda.methods.classical import Classical
from robustda.methods.reweighted import Reweighted
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.settings import Settings
from robustda.model.storage import load_model
from robustda.output import PathLike


def load(path: PathLike) -> Discriminant:
    """The fitted estimator that `save` or `robustda fit --model` wrote to this file.

    The file is data alone: opening it runs no code from it.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Discriminant
        An estimator of the class that was saved, with its parameters.

    Raises
    ------
    InputError
        If the file is cut off, damaged, of another kind, or from a newer robustda.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> RobustLDA("mcd").fit(*load_iris(return_X_y=True)).save("rule.json")
    >>> load("rule.json")
    RobustLDA(method='mcd')
    """
    return estimator_of(load_model(path))


def estimator_of(model: Model) -> Discriminant:
    return _estimator(model.settings)._adopt(model)


def _estimator(settings: Settings) -> Discriminant:
    recipe = settings.recipe
    shared = {"priors": recipe.priors, "costs": recipe.costs}
    known = {name: getattr(recipe, name) for name in KNOWN}
    if recipe.flexible is not None:
        covariates = recipe.covariates or ()
        return RobustDA(covariates=covariates).set_params(
            **vars(recipe.flexible), **known, **shared
        )
    # A file that does not name its estimator gets the simplest that has its options.
    plain = not recipe.quadratic and recipe.shrinkage is None and recipe.penalty is None
    plain = plain and all(value == getattr(Recipe, name) for name, value in known.items())
    plain = plain and settings.estimator != "RobustLDA"
    if plain and isinstance(settings.declared, Classical):
        return FisherLDA().set_params(**shared)
    if plain and isinstance(settings.declared, Reweighted):
        return ReweightedLDA().set_params(**shared, **settings.options)
    estimator = RobustQDA(pooling=recipe.pooling) if recipe.quadratic else RobustLDA()
    estimator.set_params(**known)
    return estimator.set_params(
        method=_method(settings), shrinkage=recipe.shrinkage, penalty=recipe.penalty, **shared
    )


def _method(settings: Settings) -> str | Method:
    """One of our methods with its options. A user's own stays a name, since no code is loaded."""
    method = settings.declared
    return method if settings.method in NAMES and method != type(method)() else settings.method
