import gc

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

application = get_wsgi_application()
reverse("home")  # loads every view before gunicorn forks, so that no first request waits for imports
gc.freeze()
