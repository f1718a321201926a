"""Models that survive `save` and `keras.models.load_model`."""

from typing import Any, Self

from adain_cyclegan.backend import keras


class Model(keras.Model):
    """Registered with Keras, and made again from the arguments that made it, which may be such models too."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        keras.saving.register_keras_serializable("ldct")(cls)

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        model = super().__new__(cls)
        model._made_from = lambda: {"arguments": list(arguments), "keywords": keywords}  # hidden from Keras's tracking
        return model

    def get_config(self) -> dict[str, Any]:
        return {name: keras.saving.serialize_keras_object(part) for name, part in self._made_from().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments, keywords = map(keras.saving.deserialize_keras_object, (config["arguments"], config["keywords"]))
        return cls(*arguments, **keywords)


class Trainer(Model):
    """One whose `compile` takes an optimiser for each of its `players`."""

    def get_compile_config(self) -> dict[str, Any]:
        optimizers = [player.optimizer for player in getattr(self, "players", ())]
        return {"optimizers": keras.saving.serialize_keras_object(optimizers)} if optimizers else {}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(*keras.saving.deserialize_keras_object(config["optimizers"]))
