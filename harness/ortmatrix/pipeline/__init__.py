"""The jobs behind the commands: each strings the stages together."""
