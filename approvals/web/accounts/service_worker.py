from pathlib import Path

from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe


@require_safe
def script(request: HttpRequest) -> HttpResponse:
    """Served from the root, since a service worker's scope is the folder that it comes from."""
    source = Path(str(finders.find("js/service-worker.js"))).read_bytes()
    return HttpResponse(source, content_type="text/javascript; charset=utf-8")
