"""The bundled model files. See docs/models.md."""
