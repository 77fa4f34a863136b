"""The pages. The API's routes are in `approvals.web.api.urls`, served without the pages' middleware."""

from django.urls import include, path

from approvals.web.admin import site

urlpatterns = [
    path("", include("approvals.web.review.urls")),
    path("", include("approvals.web.accounts.urls")),
    path("", include("approvals.operations.urls")),
    path("admin/", site.urls),
]
