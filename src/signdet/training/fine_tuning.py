"""Starting from another run's weights. The model is the config's, so the run names no code."""

from signdet.core.errors import SigndetError
from signdet.models.base import Model
from signdet.models.weights import read_checkpoint
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST, RECIPE, Run
from signdet.system.parts import Part

# These change how features are cleaned, computed or stored, but not what a column means.
_HARMLESS = {"keep_points", "min_visibility", "max_jump", "points", "estimation_fps", "precision"}


def start_from(run: Run, model: Model, part: Part, corpus: PreparedCorpus) -> None:
    recipe, features = Recipe.read(run.folder / RECIPE), corpus.settings["features"]
    header, keys = corpus.store.any_header, (features.keys() | recipe.features.keys()) - _HARMLESS
    same_columns = (recipe.points, recipe.input_size) == (header.points, header.width)
    if not same_columns or any(features.get(key) != recipe.features.get(key) for key in keys):
        raise SigndetError(
            f"{run.folder}: was trained on other features, {recipe.input_size} values a frame of "
            f"{dict(recipe.features)}. Give those settings of `features`."
        )
    weights = read_checkpoint(run.folder / BEST)["state_dict"]
    shapes = [
        {name: own.shape for name, own in one.items()} for one in (weights, model.state_dict())
    ]
    if recipe.model.target != part.target or shapes[0] != shapes[1]:
        own = recipe.model.arguments.items()
        settings = [
            f"model.{key}={value}" for key, value in own if part.arguments.get(key) != value
        ]
        raise SigndetError(
            f"{run.folder}: its weights do not fit this model. Give "
            f"model={' '.join([run.result.model, *settings])}."
        )
    model.load_state_dict(weights)
