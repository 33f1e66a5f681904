from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class WebappConfig(AppConfig):
    name = "webapp"

    def ready(self) -> None:
        autodiscover_modules("jobs", "extensions")
