"""Which arguments of an ensemble's `fit` reach each member."""

import contextlib
from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from jaxrules import checks
from jaxrules.sklearn.members import Member

_SPLITTER = "__cv__"  # No member may have such a name.


def router(ensemble: BaseEstimator, models: Mapping[str, BaseEstimator]) -> MetadataRouter:
    """The routes from the ensemble's `fit` to its members' and to its splitter."""
    routes = MetadataRouter(owner=type(ensemble).__name__).add_self_request(ensemble)
    routes.add(method_mapping=MethodMapping().add(caller="fit", callee="fit"), **models)
    splitter = ensemble.cv if hasattr(ensemble.cv, "get_n_splits") else None
    to_split = MethodMapping().add(caller="fit", callee="split")
    return routes.add(method_mapping=to_split, **{_SPLITTER: splitter})


def route(
    ensemble: BaseEstimator, models: Mapping[str, BaseEstimator], params: Mapping[str, Any]
) -> tuple[list[Member], dict[str, Any]]:
    """The members with their arguments, and the splitter's arguments.

    Without metadata routing, `sample_weight` and `groups` go to every member that can take them.
    """
    params = {key: value for key, value in params.items() if value is not None}
    groups = {"groups": params.get("groups")}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(ensemble, "fit", **params)
        members = [Member(name, model, routed[name]["fit"]) for name, model in models.items()]
        return members, groups | routed[_SPLITTER]["split"]
    if others := sorted(params.keys() - {"sample_weight", "groups"}):
        raise ValueError(
            f"Passing {others} to fit is only supported if enable_metadata_routing=True, which "
            "sklearn.set_config sets."
        )
    members, unweighted = [], []
    for name, model in models.items():
        keywords = {key: _keyword(model, key) for key in params}
        members.append(Member(name, model, {k: params[key] for key, k in keywords.items() if k}))
        unweighted += [name] if keywords.get("sample_weight", "") is None else []
    if unweighted:
        checks.warn(
            f"{unweighted} cannot take sample_weight, and will train on the rows of positive "
            "weight as if these were equal. The ensemble's own loss is still weighted."
        )
    return members, groups


def _keyword(model: BaseEstimator, key: str) -> str | None:
    """The argument of `model.fit` that takes `key`: None if there is none, empty if declined."""
    if has_fit_parameter(model, key):
        return "" if _declines(model, key) else key
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _keyword(last, key)
        return keyword and f"{name}__{keyword}"
    if isinstance(model, GridSearchCV | RandomizedSearchCV):
        if key == "groups":
            return key if get_routing_for_object(model.cv).consumes("split", [key]) else None
        return _keyword(model.estimator, key)
    return None


def _declines(model: BaseEstimator, key: str) -> bool:
    """Whether `set_fit_request` has turned it off."""
    with contextlib.suppress(NotImplementedError, AttributeError):  # Meta-estimators have none.
        return get_routing_for_object(model).fit.requests.get(key) is False
    return False
