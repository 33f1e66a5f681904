import warnings

from celery import Celery

# GPU containers usually run as root, and messages hold only JSON, so this warning would be noise.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

app = Celery("captionlab")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
