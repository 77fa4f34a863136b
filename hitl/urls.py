"""The pages and the API. `hitl.asgi` also serves MCP, A2A and the WebSocket, which have no Django views."""

from django.urls import include, path

from approvals.web.admin import site

urlpatterns = [
    path("", include("approvals.web.review.urls")),
    path("", include("approvals.web.accounts.urls")),
    path("", include("approvals.operations.urls")),
    path("admin/", site.urls),
    path("", include("approvals.web.api.urls")),
]
